// ggml's allocator is greedy, so the order of the steps and of their operands changes the buffer's size.
// Both follow llama.cpp b9222.
#include <algorithm>
#include <utility>

#include "model/graph.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kFloat = 4;
constexpr uint64_t kHalf = 2;
constexpr uint64_t kIndex = 4;
constexpr uint64_t kCacheIndex = 8;

// From this many rows on, a step with a weight on the host runs on the first GPU.
constexpr uint64_t kOffloadRows = 32;
constexpr Space kFirstGpu = 1;

// A quantised cache holds rotated values, if its heads are a multiple of this.
constexpr uint64_t kRotationWidth = 64;

// Enough for most models and their copies. Growing the list would take longer than filling it.
constexpr size_t kTensorsPerLayer = 128;

// What the layers of one cache share. A model with a sliding window has two caches.
struct CacheInputs {
  uint64_t cells = 0;
  TensorId key_rows = kNoTensor;
  TensorId value_rows = kNoTensor;
  TensorId mask = kNoTensor;
  TensorId key_rotation = kNoTensor;
  TensorId value_rotation = kNoTensor;
};

class Builder {
 public:
  Builder(const Model& model, const Settings& settings, uint64_t tokens)
      : model_(model),
        shape_(*model.transformer),
        settings_(settings),
        spaces_(place_layers(model, settings)),
        tokens_(tokens),
        positions_(input(tokens_ * kIndex)),
        output_rows_(input(tokens_ * kIndex)),
        caches_{cache_inputs(false), cache_inputs(true)} {}

  Graph build() && {
    graph_.tensors.reserve(kTensorsPerLayer * model_.placed_layers());
    TensorId stream = embed();
    for (size_t index = 0; index < model_.layers.size(); ++index) {
      const bool new_space = std::exchange(space_, spaces_[index]) != spaces_[index] || index == 0;
      if (new_space && !shape_.rope_factors.empty()) rope_factors_ = weight(shape_.rope_factors.front());
      stream = emit(block(model_.layers[index], stream, index + 1 == model_.layers.size()));
    }
    space_ = spaces_.back();
    const TensorId hidden = with_weight(Role::kInPlace, bytes(stream), in_place(stream), shape_.output_norm, tokens_);
    TensorId logits = linear(shape_.output, hidden);
    if (shape_.caps_logits) logits = soft_cap(logits);
    graph_.tensors[hidden].kept = graph_.tensors[logits].kept = true;
    emit(logits);
    return std::move(graph_);
  }

 private:
  uint64_t bytes(TensorId id) const { return graph_.tensors[id].bytes; }
  uint64_t activations(uint64_t width) const { return width * tokens_ * kFloat; }

  TensorId input(uint64_t size) { return graph_.add({.role = Role::kInput, .bytes = size, .space = kHost}); }
  TensorId result(uint64_t size, const std::array<TensorId, 4>& sources) {
    return graph_.add({Role::kResult, size, sources});
  }
  TensorId in_place(TensorId first, TensorId second = kNoTensor, TensorId third = kNoTensor) {
    return graph_.add({Role::kInPlace, bytes(first), {first, second, third}});
  }
  TensorId view(TensorId source, uint64_t size = 0) {
    return graph_.add({Role::kView, size ? size : bytes(source), {source}, std::nullopt, graph_.owner_of(source)});
  }
  TensorId weight(const Weight& stored) {
    return graph_.add({.role = Role::kWeight, .bytes = stored.bytes, .space = space_});
  }

  // Orders every step that `id` needs and then itself, depth first.
  TensorId emit(TensorId id) {
    emitted_.resize(graph_.tensors.size());
    if (id == kNoTensor || emitted_[id]) return id;
    emitted_[id] = true;
    const Tensor& tensor = graph_.tensors[id];
    for (const TensorId source : tensor.sources) emit(source);
    if (tensor.role == Role::kInput) graph_.inputs.push_back(id);
    if (tensor.sources[0] != kNoTensor) graph_.steps.push_back(id);
    return id;
  }

  TensorId with_weight(Role role, uint64_t size, TensorId operand, const Weight& stored, uint64_t rows,
                       TensorId selection = kNoTensor) {
    const bool offloaded = space_ == kHost && !settings_.gpu_layers.empty() && rows >= kOffloadRows;
    Tensor step{role, size, {weight(stored), operand, selection}, offloaded ? kFirstGpu : space_};
    if (role == Role::kInPlace) std::swap(step.sources[0], step.sources[1]);
    return graph_.add(step);
  }

  TensorId linear(const Linear& layer, TensorId operand, TensorId experts = kNoTensor) {
    const uint64_t size = activations(layer.matrix.rows * (experts ? shape_.experts_used : 1));
    const TensorId product = with_weight(Role::kResult, size, operand, layer.matrix, tokens_, experts);
    return layer.bias ? with_weight(Role::kInPlace, size, product, layer.bias, tokens_) : product;
  }

  TensorId norm(TensorId operand, const Weight& scale, uint64_t rows_per_token = 1) {
    if (!scale) return operand;
    const TensorId normed = in_place(operand);
    if (tokens_ < kOffloadRows || spaces_.front() != kHost) graph_.tensors[normed].space = space_;
    return with_weight(Role::kInPlace, bytes(normed), normed, scale, tokens_ * rows_per_token);
  }

  TensorId soft_cap(TensorId operand) { return in_place(in_place(in_place(operand))); }

  TensorId rotate(TensorId operand, TensorId rotation) {
    return rotation ? view(result(bytes(operand), {rotation, view(operand)})) : operand;
  }

  CacheInputs cache_inputs(bool windowed) {
    CacheInputs cache{.cells = cache_cells(shape_, settings_, windowed)};
    cache.key_rows = input(tokens_ * kCacheIndex);
    // Without flash attention the values are stored transposed, an element at a time.
    cache.value_rows = input(tokens_ * kCacheIndex * (settings_.flash_attention ? 1 : shape_.kv_width()));
    cache.mask = input(activations(cache.cells));
    if (settings_.flash_attention) cache.mask = result(cache.cells * tokens_ * kHalf, {cache.mask});
    if (shape_.head_width % kRotationWidth == 0) {
      const uint64_t widest = shape_.head_width & -shape_.head_width;
      if (settings_.key_type->quantised()) cache.key_rotation = input(widest * widest * kFloat);
      if (settings_.value_type->quantised()) cache.value_rotation = input(kRotationWidth * kRotationWidth * kFloat);
    }
    return cache;
  }

  TensorId embed() {
    const TensorId rows =
        emit(graph_.add({Role::kResult, activations(shape_.width), {input(tokens_ * kIndex)}, kHost}));
    // Room for embeddings in place of tokens is reserved too, and never read.
    emit(input(activations(shape_.width)));
    return shape_.architecture.scales_embedding ? in_place(rows) : rows;
  }

  TensorId block(const Layer& layer, TensorId stream, bool last) {
    TensorId attended = linear(layer.attention_output, attention(layer, norm(stream, layer.attention_norm)));
    if (last) {
      attended = result(bytes(attended), {attended, output_rows_});
      stream = result(bytes(stream), {stream, output_rows_});
    }
    stream = in_place(norm(attended, layer.attention_post_norm), stream);
    const TensorId normed = norm(stream, layer.feed_forward_norm);
    const TensorId fed =
        norm(layer.router ? experts(layer, normed) : feed_forward(layer, normed), layer.feed_forward_post_norm);
    return shape_.architecture.adds_to_residual ? in_place(stream, fed) : in_place(fed, stream);
  }

  TensorId attention(const Layer& layer, TensorId normed) {
    const CacheInputs& cache = caches_[layer.windowed];
    const TensorId fused = layer.fused_qkv.matrix ? linear(layer.fused_qkv, normed) : kNoTensor;
    const auto project = [&](const Linear& own, uint64_t heads) {
      return view(fused ? fused : linear(own, normed), activations(heads * shape_.head_width));
    };
    const auto positioned = [&](const Linear& own, const Weight& scale, uint64_t heads) {
      return in_place(norm(project(own, heads), scale, heads), positions_, rope_factors_);
    };
    TensorId query = positioned(layer.query, layer.query_norm, shape_.heads);
    if (shape_.architecture.scales_query) query = in_place(query);
    query = rotate(query, cache.key_rotation);
    const TensorId key = rotate(positioned(layer.key, layer.key_norm, shape_.kv_heads), cache.key_rotation);
    TensorId value = project(layer.value, shape_.kv_heads);
    // A slice of the fused result has gaps, which must go before it can be reshaped.
    const auto packed = [&](TensorId slice) { return fused && tokens_ > 1 ? result(bytes(slice), {slice}) : slice; };
    if (cache.value_rotation) value = rotate(packed(value), cache.value_rotation);

    emit(query);
    emit(shape_.window > 0 ? key : value);
    emit(shape_.window > 0 ? value : key);
    const TensorId keys = store(key, cache.key_rows, *settings_.key_type, cache.cells);
    const TensorId values =
        store(settings_.flash_attention ? value : packed(value), cache.value_rows, *settings_.value_type, cache.cells);
    return rotate(emit(attend(view(query), keys, values, cache)), cache.value_rotation);
  }

  // Returns the whole of the layer's cache, as attention reads it.
  TensorId store(TensorId fresh, TensorId rows, const TensorType& type, uint64_t cells) {
    const uint64_t elements = shape_.kv_width() * cells;
    const TensorId cache = graph_.add({.role = Role::kCache, .bytes = type.bytes(elements), .space = space_});
    emit(graph_.add({Role::kStore, 0, {view(fresh), rows}, space_}));
    return settings_.flash_attention && type.name == "f32" ? result(elements * kHalf, {cache}) : cache;
  }

  TensorId attend(TensorId query, TensorId keys, TensorId values, const CacheInputs& cache) {
    if (settings_.flash_attention) return view(result(bytes(query), {query, keys, values, cache.mask}));
    TensorId scores = result(activations(cache.cells * shape_.heads), {keys, query});
    if (shape_.architecture.caps_attention) scores = soft_cap(scores);
    const TensorId by_head = result(bytes(query), {values, in_place(scores, cache.mask)});
    return result(bytes(query), {view(by_head)});
  }

  TensorId feed_forward(const Layer& layer, TensorId normed, TensorId chosen = kNoTensor) {
    const TensorId up = linear(layer.up, normed, chosen);
    TensorId activated = kNoTensor;
    if (layer.gate.matrix) {
      activated = result(bytes(up), {linear(layer.gate, normed, chosen), up});
    } else {
      activated = shape_.architecture.fused_gate ? result(bytes(up) / 2, {up}) : in_place(up);
    }
    return linear(layer.down, activated, chosen);
  }

  TensorId experts(const Layer& layer, TensorId normed) {
    const TensorId odds = in_place(linear({layer.router}, normed));
    const TensorId chosen = view(result(bytes(odds), {odds}));
    const TensorId shares = view(result(activations(shape_.experts_used), {view(odds), chosen}));
    const TensorId normalised = emit(view(in_place(shares, view(result(activations(1), {shares})))));
    const TensorId outputs = emit(in_place(feed_forward(layer, view(normed), chosen), normalised));
    const auto slice = [&] { return view(outputs, activations(shape_.width)); };
    TensorId sum = slice();
    if (shape_.experts_used == 1) return result(bytes(sum), {sum});
    for (uint64_t expert = 1; expert < shape_.experts_used; ++expert) sum = emit(in_place(sum, slice()));
    return sum;
  }

  const Model& model_;
  const Transformer& shape_;
  const Settings& settings_;
  Graph graph_;
  std::vector<uint8_t> emitted_;
  std::vector<Space> spaces_;
  Space space_ = kHost;  // of the layer being built
  TensorId rope_factors_ = kNoTensor;
  uint64_t tokens_;
  TensorId positions_;
  TensorId output_rows_;
  std::array<CacheInputs, 2> caches_;
};

}  // namespace

Graph batch_graph(const Model& model, const Settings& settings, uint64_t tokens) {
  return Builder(model, settings, tokens).build();
}

}  // namespace tenure::model
