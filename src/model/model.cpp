#include "model/model.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace tenure::model {
namespace {

// Far above real models, and low enough that no product of them overflows.
constexpr uint64_t kMaxLayers = 512;
constexpr uint64_t kMaxHeads = 2048;
constexpr uint64_t kMaxHeadWidth = 4096;
constexpr uint64_t kMaxExperts = 512;
constexpr uint64_t kMaxWidth = uint64_t{1} << 24;

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kRopeFactors[] = {"rope_freqs.weight", "rope_factors_long.weight",
                                             "rope_factors_short.weight"};

constexpr Architecture kArchitectures[] = {
    {.name = "llama"},
    {.name = "qwen2"},
    {.name = "qwen3"},
    {.name = "qwen3moe"},
    {.name = "gemma2",
     .scales_embedding = true,
     .scales_query = true,
     .caps_attention = true,
     .always_caps_logits = true,
     .window_period = 2,
     .default_window = 4096},
    {.name = "gemma3", .scales_embedding = true, .scales_query = true, .window_period = 6},
    // llama.cpp ignores phi3's sliding window.
    {.name = "phi3", .scales_query = true, .fused_gate = true, .adds_to_residual = true},
};

std::optional<uint64_t> layer_of(std::string_view name) {
  constexpr std::string_view kPrefix = "blk.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  name.remove_prefix(kPrefix.size());
  uint64_t layer = 0;
  if (std::from_chars(name.begin(), name.end(), layer).ec != std::errc()) return std::nullopt;
  return layer;
}

std::string shape_text(const Extents& extents) {
  std::string text = strf("{} x {}", extents[0], extents[1]);
  for (size_t axis = 2; axis < extents.size(); ++axis) {
    if (extents[axis] != 1) text += strf(" x {}", extents[axis]);
  }
  return text;
}

class TransformerReader {
 public:
  TransformerReader(const Gguf& gguf, const Architecture& architecture) : gguf_(gguf), shape_{architecture} {}

  Transformer read(std::vector<Layer>& layers) {
    read_keys();
    const uint64_t vocabulary = rows_of(kEmbedding);
    const Weight embedding = required(kEmbedding, {shape_.width, vocabulary, 1, 1});
    shape_.output_norm = required("output_norm.weight", {shape_.width, 1, 1, 1});
    shape_.output = gguf_.tensor("output.weight") ? linear("output", shape_.width, vocabulary) : Linear{embedding};
    for (const std::string_view name : kRopeFactors) {
      if (const GgufTensor* factors = gguf_.tensor(name)) shape_.rope_factors.push_back({factors->bytes, 1});
    }
    for (size_t index = 0; index < layers.size(); ++index) {
      const std::string prefix = strf("blk.{}.", index);
      read_attention(prefix, layers[index]);
      read_feed_forward(prefix, layers[index]);
      layers[index].windowed = shape_.window > 0 && (period_ == 0 || (index + 1) % period_ != 0);
    }
    return shape_;
  }

 private:
  std::string key(std::string_view name) const { return strf("{}.{}", shape_.architecture.name, name); }

  void read_keys() {
    const Architecture& architecture = shape_.architecture;
    shape_.width = gguf_.number(key("embedding_length"), 1, kMaxWidth);
    shape_.heads = gguf_.number(key("attention.head_count"), 1, kMaxHeads);
    shape_.kv_heads = gguf_.number(key("attention.head_count_kv"), 1, shape_.heads, shape_.heads);
    const uint64_t usual_head = shape_.width / shape_.heads;
    const bool usual = usual_head >= 1 && usual_head <= kMaxHeadWidth;
    shape_.head_width =
        gguf_.number(key("attention.key_length"), 1, kMaxHeadWidth, usual ? std::optional(usual_head) : std::nullopt);
    gguf_.number(key("attention.value_length"), shape_.head_width, shape_.head_width, shape_.head_width);
    experts_ = gguf_.number(key("expert_count"), 0, kMaxExperts, 0);
    if (experts_ > 0) shape_.experts_used = gguf_.number(key("expert_used_count"), 1, experts_);
    if (architecture.window_period != 0) {
      shape_.window = gguf_.number(key("attention.sliding_window"), 0, UINT32_MAX, architecture.default_window);
      period_ = gguf_.number(key("attention.sliding_window_pattern"), 0, UINT32_MAX, architecture.window_period);
      const GgufValue* cap = gguf_.value(key("final_logit_softcapping"));
      shape_.caps_logits = architecture.always_caps_logits || (cap && cap->nonzero);
    }
  }

  void read_attention(const std::string& prefix, Layer& layer) const {
    const uint64_t query_width = shape_.heads * shape_.head_width;
    layer.attention_norm = required(prefix + "attn_norm.weight", {shape_.width, 1, 1, 1});
    if (gguf_.tensor(prefix + "attn_qkv.weight")) {
      layer.fused_qkv = linear(prefix + "attn_qkv", shape_.width, query_width + 2 * shape_.kv_width());
    } else {
      layer.query = linear(prefix + "attn_q", shape_.width, query_width);
      layer.key = linear(prefix + "attn_k", shape_.width, shape_.kv_width());
      layer.value = linear(prefix + "attn_v", shape_.width, shape_.kv_width());
    }
    layer.query_norm = vector(prefix + "attn_q_norm.weight", shape_.head_width);
    layer.key_norm = vector(prefix + "attn_k_norm.weight", shape_.head_width);
    layer.attention_output = linear(prefix + "attn_output", query_width, shape_.width);
    layer.attention_post_norm = vector(prefix + "post_attention_norm.weight", shape_.width);
  }

  void read_feed_forward(const std::string& prefix, Layer& layer) const {
    const auto name = [&](std::string_view role) { return strf("{}ffn_{}{}", prefix, role, experts_ ? "_exps" : ""); };
    const uint64_t stack = std::max<uint64_t>(experts_, 1);
    const uint64_t rows = rows_of(name("up") + ".weight");
    const bool fused = shape_.architecture.fused_gate;
    layer.feed_forward_norm = required(prefix + "ffn_norm.weight", {shape_.width, 1, 1, 1});
    if (experts_ > 0) layer.router = required(prefix + "ffn_gate_inp.weight", {shape_.width, experts_, 1, 1});
    layer.up = linear(name("up"), shape_.width, rows, stack);
    // Experts may do without a gate.
    if (experts_ > 0 ? gguf_.tensor(name("gate") + ".weight") != nullptr : !fused) {
      layer.gate = linear(name("gate"), shape_.width, rows, stack);
    }
    layer.down = linear(name("down"), fused ? rows / 2 : rows, shape_.width, stack);
    layer.feed_forward_post_norm = vector(prefix + "post_ffw_norm.weight", shape_.width);
  }

  const GgufTensor& find(std::string_view name) const {
    const GgufTensor* tensor = gguf_.tensor(name);
    if (!tensor)
      gguf_.reject(gguf_.tensors_offset, strf("the tensors listed here lack {}, which the keys call for", name));
    return *tensor;
  }

  uint64_t rows_of(std::string_view name) const {
    const GgufTensor& tensor = find(name);
    if (tensor.extents[1] == 0 || tensor.extents[1] > kMaxWidth) {
      gguf_.reject(
          tensor.offset,
          strf("tensor {} has {} rows, and must have from 1 to {}", name, tensor.extents[1], with_commas(kMaxWidth)),
          tensor.part);
    }
    return tensor.extents[1];
  }

  Weight required(std::string_view name, const Extents& extents) const {
    const GgufTensor& tensor = find(name);
    if (tensor.extents != extents) {
      gguf_.reject(tensor.offset,
                   strf("tensor {} is {}, but the rest of the header makes it {}", name, shape_text(tensor.extents),
                        shape_text(extents)),
                   tensor.part);
    }
    return {tensor.bytes, extents[1]};
  }

  Weight vector(std::string_view name, uint64_t length) const {
    return gguf_.tensor(name) ? required(name, {length, 1, 1, 1}) : Weight{};
  }

  Linear linear(const std::string& name, uint64_t columns, uint64_t rows, uint64_t stack = 1) const {
    return {required(name + ".weight", {columns, rows, stack, 1}), vector(name + ".bias", rows)};
  }

  const Gguf& gguf_;
  Transformer shape_;
  uint64_t experts_ = 0;
  uint64_t period_ = 0;
};

// Why the known graph of this architecture does not describe this file, if it does not.
std::string irregularity(const Gguf& gguf, const std::string& architecture) {
  for (const std::string_view name :
       {"attention.head_count", "attention.head_count_kv", "attention.sliding_window_pattern"}) {
    const GgufValue* value = gguf.value(strf("{}.{}", architecture, name));
    if (value && value->varies) return strf("its {} differs from layer to layer", name);
  }
  if (gguf.tensor("blk.0.ffn_up.0.weight")) return "its experts are stored in a layout that llama.cpp no longer loads";
  const GgufValue* type = gguf.value("general.type");
  return type && type->text == "adapter" ? "it is an adapter for another model" : "";
}

void count_weights(const Gguf& gguf, Model& model) {
  for (const auto& [name, tensor] : gguf.tensors) {
    const std::optional<uint64_t> layer = layer_of(name);
    if (layer && *layer < model.layers.size()) {
      model.layers[*layer].bytes += tensor.bytes;
    } else if (layer && model.transformer) {
      gguf.reject(tensor.offset,
                  strf("tensor {} is past the {} that the keys give", name, plural(model.layers.size(), "layer")),
                  tensor.part);
    } else if (name.starts_with("output") || name.starts_with("cls.") || name.starts_with("dense_")) {
      model.output_bytes += tensor.bytes;
    } else if (!model.transformer || std::ranges::count(kRopeFactors, name) == 0) {
      model.input_bytes += tensor.bytes;
    }
  }
  if (model.transformer && !gguf.tensor("output.weight")) model.tied_bytes = gguf.tensor(kEmbedding)->bytes;
}

}  // namespace

Model describe(const Gguf& gguf) {
  const GgufValue* named = gguf.value("general.architecture");
  if (!named || !named->text) {
    gguf.reject(named ? named->offset : gguf.tensors_offset, "not a model: no name is given by general.architecture");
  }
  if (gguf.tensors.empty()) gguf.reject(gguf.tensors_offset, "not a model: it has no tensors");
  Model model{.architecture = *named->text};
  const auto* architecture = std::ranges::find(kArchitectures, model.architecture, &Architecture::name);
  model.why_unknown = architecture == std::end(kArchitectures)
                          ? strf("tenure does not know the graph of the {} architecture", model.architecture)
                          : irregularity(gguf, model.architecture);
  const bool known = model.why_unknown.empty();
  const std::string layers_key = model.architecture + ".block_count";
  model.trained_context = gguf.number(model.architecture + ".context_length", 0, UINT32_MAX, 0);
  model.layers.resize(known ? gguf.number(layers_key, 1, kMaxLayers) : gguf.number(layers_key, 0, kMaxLayers, 0));
  if (known) model.transformer = TransformerReader(gguf, *architecture).read(model.layers);
  count_weights(gguf, model);
  return model;
}

}  // namespace tenure::model
