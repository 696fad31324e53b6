#include "tenure/ggml.hpp"

#include <ggml-cpp.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace tenure {
namespace {

constexpr int kWidth = 64;
constexpr int kHeads = 4;
constexpr int kHeadWidth = kWidth / kHeads;
constexpr int kHidden = 160;
constexpr int kVocabulary = 96;
constexpr int kLayers = 4;
constexpr int kContext = 64;

ggml_context_ptr new_context() { return ggml_context_ptr(ggml_init({size_t{1} << 20, nullptr, true})); }

template <class T>
void set(ggml_tensor* tensor, const std::function<T(int)>& value) {
  std::vector<T> values(ggml_nelements(tensor));
  for (size_t index = 0; index < values.size(); ++index) values[index] = value(static_cast<int>(index));
  ggml_backend_tensor_set(tensor, values.data(), 0, ggml_nbytes(tensor));
}

struct Graph {
  ggml_context_ptr context = new_context();
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_tensor* tokens = nullptr;
  ggml_tensor* positions = nullptr;
  ggml_tensor* mask = nullptr;
  ggml_tensor* first_layer = nullptr;  // an output in the middle
  ggml_tensor* logits = nullptr;
};

// A llama-style decoder with random weights and a key cache, built as llama.cpp builds one.
class Transformer : public testing::Test {
 protected:
  struct Layer {
    ggml_tensor *attention_norm, *query, *key, *value, *output, *key_cache, *mlp_norm, *gate, *up, *down;
  };

  Transformer() {
    const auto matrix = [&](int columns, int rows) {
      return ggml_new_tensor_2d(weights_.get(), GGML_TYPE_F32, columns, rows);
    };
    const auto square = [&] { return matrix(kWidth, kWidth); };
    embedding_ = matrix(kWidth, kVocabulary);
    for (Layer& layer : layers_) {
      layer = {matrix(kWidth, 1),
               square(),
               square(),
               square(),
               square(),
               matrix(kWidth, kContext),
               matrix(kWidth, 1),
               matrix(kWidth, kHidden),
               matrix(kWidth, kHidden),
               matrix(kHidden, kWidth)};
    }
    memory_.reset(ggml_backend_alloc_ctx_tensors(weights_.get(), backend_.get()));
    std::mt19937 random(1);
    for (ggml_tensor* t = ggml_get_first_tensor(weights_.get()); t; t = ggml_get_next_tensor(weights_.get(), t)) {
      set<float>(t, [&](int) { return std::normal_distribution(0.0F, 0.3F)(random); });
    }
  }

  Graph build(int tokens, bool flash = false) const {
    Graph g;
    ggml_context* c = g.context.get();
    g.tokens = ggml_new_tensor_1d(c, GGML_TYPE_I32, tokens);
    g.positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, tokens);
    g.mask = ggml_new_tensor_2d(c, GGML_TYPE_F32, tokens, tokens);
    ggml_set_input(g.tokens);
    ggml_set_input(g.positions);  // the mask and the logits are left unmarked, as many programs leave theirs
    ggml_tensor* x = ggml_get_rows(c, embedding_, g.tokens);
    for (const Layer& layer : layers_) {
      x = ggml_add(c, x, attention(g, layer, ggml_mul(c, ggml_rms_norm(c, x, 1e-5F), layer.attention_norm), flash));
      ggml_tensor* normed = ggml_mul(c, ggml_rms_norm(c, x, 1e-5F), layer.mlp_norm);
      ggml_tensor* gated =
          ggml_mul(c, ggml_silu(c, ggml_mul_mat(c, layer.gate, normed)), ggml_mul_mat(c, layer.up, normed));
      x = ggml_add(c, x, ggml_scale_inplace(c, ggml_mul_mat(c, layer.down, gated), 0.5F));
      if (!g.first_layer) g.first_layer = x;
    }
    ggml_set_output(g.first_layer);
    g.logits = ggml_mul_mat(c, embedding_, ggml_rms_norm(c, x, 1e-5F));
    ggml_build_forward_expand(g.graph, g.logits);
    return g;
  }

  // The bytes of both results.
  std::string run(const Graph& g) const {
    const auto tokens = static_cast<int>(g.tokens->ne[0]);
    set<int32_t>(g.tokens, [](int index) { return index * 7 % kVocabulary; });
    set<int32_t>(g.positions, [](int index) { return index; });
    set<float>(g.mask, [&](int index) { return index % tokens > index / tokens ? -INFINITY : 0; });
    EXPECT_EQ(ggml_backend_graph_compute(backend_.get(), g.graph), GGML_STATUS_SUCCESS);
    EXPECT_TRUE(std::isnormal(*static_cast<float*>(g.logits->data)));
    return std::string(static_cast<char*>(g.logits->data), ggml_nbytes(g.logits))
        .append(static_cast<char*>(g.first_layer->data), ggml_nbytes(g.first_layer));
  }

  struct Reference {
    std::string output;
    size_t bytes;
  };
  Reference with_gallocr(int tokens, bool flash = false) const {
    const ggml_gallocr_ptr allocator(ggml_gallocr_new(ggml_backend_cpu_buffer_type()));
    const Graph g = build(tokens, flash);
    EXPECT_TRUE(ggml_gallocr_alloc_graph(allocator.get(), g.graph));
    return {run(g), ggml_gallocr_get_buffer_size(allocator.get(), 0)};
  }

  const Scope scope_{"model"};

 private:
  static ggml_tensor* attention(const Graph& g, const Layer& layer, ggml_tensor* x, bool flash) {
    ggml_context* c = g.context.get();
    const int64_t tokens = x->ne[1];
    const auto heads = [&](ggml_tensor* t) { return ggml_reshape_3d(c, t, kHeadWidth, kHeads, tokens); };
    const auto rotated = [&](ggml_tensor* weight) {
      return ggml_rope(c, heads(ggml_mul_mat(c, weight, x)), g.positions, kHeadWidth, 0);
    };
    const auto by_head = [&](ggml_tensor* t) { return ggml_permute(c, t, 0, 2, 1, 3); };
    const auto cached = [&] { return ggml_view_1d(c, layer.key_cache, kWidth * tokens, 0); };
    ggml_build_forward_expand(g.graph, ggml_cpy(c, rotated(layer.key), cached()));
    ggml_tensor* query = by_head(rotated(layer.query));
    ggml_tensor* key = by_head(heads(cached()));
    ggml_tensor* value = by_head(heads(ggml_mul_mat(c, layer.value, x)));
    ggml_tensor* mixed = nullptr;
    if (flash) {
      mixed = ggml_flash_attn_ext(c, query, key, value, ggml_cast(c, g.mask, GGML_TYPE_F16), 0.25F, 0, 0);
    } else {
      ggml_tensor* scores = ggml_soft_max_ext(c, ggml_mul_mat(c, key, query), g.mask, 0.25F, 0);
      mixed = ggml_cont(c, by_head(ggml_mul_mat(c, ggml_cont(c, ggml_transpose(c, value)), scores)));
    }
    return ggml_mul_mat(c, layer.output, ggml_reshape_2d(c, mixed, kWidth, tokens));
  }

  ggml_backend_ptr backend_{ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)};
  ggml_context_ptr weights_ = new_context();
  ggml_backend_buffer_ptr memory_;
  ggml_tensor* embedding_ = nullptr;
  Layer layers_[kLayers]{};
};

TEST_F(Transformer, GivesTheSameBitsAsGallocrInNoMoreMemory) {
  for (const auto& [tokens, flash] : {std::pair(1, false), {7, true}, {kContext, false}, {kContext, true}}) {
    const Reference reference = with_gallocr(tokens, flash);
    GgmlAllocator allocator(scope_);
    const Graph g = build(tokens, flash);
    const uint64_t measured = allocator.measure(g.graph)[0].required_bytes;
    EXPECT_EQ(scope_.usage().live_bytes, 0);
    allocator.place(g.graph);
    EXPECT_TRUE(run(g) == reference.output);
    EXPECT_EQ(scope_.usage().live_bytes, measured);
    EXPECT_LE(measured, reference.bytes);
    std::printf("%d tokens, flash attention %s: %zu bytes, ggml_gallocr %zu\n", tokens, flash ? "on" : "off", measured,
                reference.bytes);
  }
}

TEST_F(Transformer, SmallerGraphsRunInWhatWasReserved) {
  GgmlAllocator allocator(scope_);
  allocator.reserve(build(kContext).graph);
  scope_.set_budget(scope_.usage().live_bytes);
  for (const int tokens : {5, 5, kContext}) {
    const Graph g = build(tokens);
    allocator.place(g.graph);
    EXPECT_TRUE(run(g) == with_gallocr(tokens).output);
  }
}

TEST_F(Transformer, ARefusalTellsOfEverySlotAndSparesWhatWasPlaced) {
  // The type of wrapped memory is a second real one, which allocates for itself.
  alignas(64) char unused[64];
  const ggml_backend_buffer_ptr wrapped(ggml_backend_cpu_buffer_from_ptr(unused, sizeof unused));
  GgmlAllocator allocator(scope_, {GgmlSlot{}, {ggml_backend_buffer_get_type(wrapped.get())}, GgmlSlot{}});
  const GgmlSlotOf slot_of = [](const ggml_tensor* t) {
    return t->op == GGML_OP_MUL_MAT ? 1U : t->op == GGML_OP_ROPE ? 2U : 0U;
  };
  const Graph small = build(4);
  allocator.place(small.graph, slot_of);
  const uint64_t before = scope_.usage().live_bytes;
  scope_.set_budget(before);

  const Graph large = build(kContext);
  EXPECT_THROW(allocator.place(large.graph, slot_of), OutOfMemory);
  uint64_t wanted = 0;
  for (const tenure_plan_need& need : allocator.needs()) {
    EXPECT_EQ(need.status, TENURE_OVER_BUDGET);
    wanted += need.required_bytes;
  }
  EXPECT_EQ(large.logits->data, nullptr);
  EXPECT_TRUE(run(small) == with_gallocr(4).output);

  scope_.set_budget(before + wanted);
  allocator.place(large.graph, slot_of);
  EXPECT_TRUE(run(large) == with_gallocr(kContext).output);
  EXPECT_EQ(scope_.usage().live_bytes, wanted);
}

}  // namespace
}  // namespace tenure
