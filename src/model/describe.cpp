// From a GGUF header to a model: its keys, its two ends, and the bytes of each layer.
#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/layers.hpp"

namespace tenure::model {
namespace {

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kRopeFactors[] = {"rope_freqs.weight", "rope_factors_long.weight",
                                             "rope_factors_short.weight"};
constexpr size_t kDeepLayers = 64;
constexpr uint64_t kMaxStackedInputs = 64;

std::optional<uint64_t> layer_of(std::string_view name) {
  constexpr std::string_view kPrefix = "blk.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  name.remove_prefix(kPrefix.size());
  uint64_t layer = 0;
  if (std::from_chars(name.begin(), name.end(), layer).ec != std::errc()) return std::nullopt;
  return layer;
}

uint64_t window_of(const TensorReader& reader, const Architecture& architecture, size_t layers) {
  if (architecture.window_period == 0 || (architecture.has(kWindowIfDeep) && layers != kDeepLayers)) return 0;
  const uint64_t window = reader.number("attention.sliding_window", 0, UINT32_MAX, architecture.default_window);
  return architecture.has(kChunked) && window > 0 ? architecture.default_window : window;
}

void read_expert_keys(const TensorReader& reader, Transformer& shape) {
  shape.experts = reader.number("expert_count", 0, kMaxExperts, 0);
  if (shape.experts == 0) return;
  shape.experts_used = reader.number("expert_used_count", 0, shape.experts, 0);
  shape.expert_groups = reader.number("expert_group_count", 0, shape.experts, 0);
  if (shape.expert_groups > 1) shape.groups_used = reader.number("expert_group_used_count", 1, shape.expert_groups, 1);
  shape.normalises_shares = !shape.has(kRawShares) || reader.number("expert_weights_norm", 0, 1, 0) != 0;
  const GgufValue* scale = reader.value("expert_weights_scale");
  shape.scales_shares = scale && scale->real && *scale->real != 0 && *scale->real != 1;
}

void read_ends(TensorReader& reader, Transformer& shape, size_t layers) {
  const Weight embedding = reader.required(kEmbedding, shape.width, kAnyLength);
  shape.positions = reader.weight("position_embd.weight");
  shape.token_types = reader.weight("token_types.weight");
  shape.own_embeddings = reader.weight("per_layer_token_embd.weight");
  if (shape.own_embeddings) {
    shape.own_norm = reader.linear("per_layer_proj_norm", kAnyLength, 1);
    shape.own_projection = reader.linear("per_layer_model_proj", shape.width, shape.own_norm.matrix.columns * layers);
  }
  shape.embedding_norm = reader.norm("token_embd_norm", shape.width);
  shape.output_norm = reader.norm("output_norm", shape.width);
  // LFM2's last norm has the name of a first one.
  if (!shape.output_norm && !shape.has(kNoLogits)) std::swap(shape.output_norm, shape.embedding_norm);
  shape.output = reader.has_matrix("output") ? reader.linear("output", shape.width, embedding.rows) : Linear{embedding};
  for (const std::string_view name : kRopeFactors) {
    const Weight factors = reader.weight(name);
    if (factors) shape.rope_factors = factors;
    shape.all_rope_factors.add(factors.bytes);
  }
}

Transformer read_transformer(TensorReader& reader, const Architecture& architecture, std::vector<Layer>& layers) {
  layers.resize(reader.number("block_count", 1, kMaxLayers));
  Transformer shape{.architecture = architecture, .width = reader.number("embedding_length", 1, kMaxWidth)};
  if (reader.number("use_parallel_residual", 0, 1, 1) == 0) shape.architecture.sums = Sums::kOntoResults;
  const auto is_set = [&](std::string_view key) {
    return reader.value(key) && reader.value(key)->real.value_or(0) != 0;
  };
  if (is_set("embedding_scale")) shape.architecture.traits |= kScalesEmbedding;
  shape.scales_residuals = is_set("residual_scale");
  shape.stacked_inputs = reader.number("n_deepstack_layers", 0, kMaxStackedInputs, 0);
  shape.position_axes = reader.value("rope.dimension_sections") ? 4 : 1;
  shape.causal = reader.number("attention.causal", 0, 1, !shape.has(kNoCache)) != 0;
  shape.window = window_of(reader, architecture, layers.size());
  read_expert_keys(reader, shape);
  read_ends(reader, shape, layers.size());
  const size_t running = layers.size() - reader.number("nextn_predict_layers", 0, layers.size() - 1, 0);
  for (size_t index = 0; index < layers.size(); ++index) {
    layers[index].runs = index < running;
    if (!layers[index].runs) continue;
    read_layer(reader, shape, layers, index);
    if (const auto& attention = layers[index].attention) {
      shape.widest_value_row = std::max(shape.widest_value_row, attention->value_row());
    }
  }
  return shape;
}

std::string architecture_of(const Gguf& gguf) {
  const GgufValue* named = gguf.value("general.architecture");
  if (!named || !named->text) {
    gguf.reject(named ? named->offset : gguf.tensors_offset, "not a model: no name is given by general.architecture");
  }
  return *named->text;
}

// Why no family describes this file, whatever its name.
std::string irregularity(const Gguf& gguf, const Model& model) {
  if (gguf.tensor("blk.0.ffn_up.0.weight")) return "its experts are stored in a layout that llama.cpp no longer loads";
  if (model.architecture == "clip") return "it is a projector, which goes with its model as --mmproj";
  const GgufValue* type = gguf.value("general.type");
  return type && type->text == "adapter" ? "it is an adapter for another model" : "";
}

// An architecture with no row is taken for the plainest one that has its layers, if those explain every tensor.
void infer(const Gguf& gguf, TensorReader& reader, Model& model) {
  Architecture guess;
  if (gguf.tensor("output_norm.bias")) guess.traits |= kLayerNorm;
  if (gguf.tensor("position_embd.weight")) guess.traits |= kNoRope;
  if (const GgufValue* causal = reader.value("attention.causal"); causal && causal->number == 0) {
    guess.traits |= kNoCache | kNoLogits | kNoOutputMatrix;
  }
  // With no pattern to say which layers have a window, each is given the whole context.
  if (reader.value("attention.sliding_window_pattern")) guess.window_period = 1;
  const std::string unknown = strf("tenure has no row for the {} architecture", model.architecture);
  try {
    std::vector<Layer> layers;
    Transformer shape = read_transformer(reader, guess, layers);
    for (const auto& [name, tensor] : gguf.tensors) {
      const std::optional<uint64_t> layer = layer_of(name);
      if (reader.was_read(tensor) || (layer && *layer < layers.size() && !layers[*layer].runs)) continue;
      model.why_unknown = strf("{}, and no family of layers that it knows has the tensor {}", unknown, name);
      return;
    }
    shape.inferred = true;
    model.transformer = shape;
    model.layers = std::move(layers);
  } catch (const InputError&) {
    model.why_unknown = unknown + ", and its layers are of no family that it knows";
  }
}

bool is_with_first_layer(const std::string& name, const Model& model) {
  if (name.starts_with("token_embd_norm")) return !model.transformer || model.transformer->embedding_norm;
  return name.starts_with("per_layer_model_proj") || name.starts_with("per_layer_proj_norm");
}

bool is_with_output(const std::string& name) {
  return name.starts_with("output") || name.starts_with("cls.") || name.starts_with("dense_") ||
         name.starts_with("token_embd_norm");
}

// llama.cpp skips the layers that predict further tokens, but for the biases that it takes to be optional.
bool is_loaded_though_spare(const std::string& name, const Model& model) {
  const std::optional<Attention>& first = model.layers.front().attention;
  return model.transformer->has(kLoadsSpareLayers) || name.ends_with(".attn_q.bias") ||
         name.ends_with(".attn_k.bias") || name.ends_with(".attn_v.bias") ||
         (first && first->latent && name.ends_with(".exp_probs_b.bias"));
}

void count_weights(const Gguf& gguf, const KeptOnHost& kept, Model& model) {
  const std::optional<Transformer>& shape = model.transformer;
  for (const auto& [name, tensor] : gguf.tensors) {
    std::optional<uint64_t> layer = layer_of(name);
    if (!layer && is_with_first_layer(name, model)) layer = 0;
    if (layer && *layer < model.layers.size()) {
      if (!model.layers[*layer].runs && !is_loaded_though_spare(name, model)) continue;
      model.layers[*layer].stored[static_cast<size_t>(stay_of(name, gguf, kept))].add(tensor.bytes);
    } else if (layer && shape) {
      gguf.reject(tensor.offset,
                  strf("tensor {} is past the {} that the keys give", name, plural(model.layers.size(), "layer")),
                  tensor.part);
    } else if (is_with_output(name)) {
      model.output.add(tensor.bytes);
    } else if (!shape || std::ranges::count(kRopeFactors, name) == 0) {
      model.input.add(tensor.bytes);
    }
  }
  if (shape && !shape->has(kNoOutputMatrix) && !gguf.tensor("output.weight")) {
    model.tied_bytes = gguf.tensor(kEmbedding)->bytes;
  }
}

}  // namespace

Model outline(const Gguf& gguf) {
  Model model{.architecture = architecture_of(gguf)};
  model.trained_context = gguf.number(model.architecture + ".context_length", 0, UINT32_MAX, 0);
  model.layers.resize(gguf.number(model.architecture + ".block_count", 0, kMaxLayers, 0));
  return model;
}

Model describe(const Gguf& gguf, const KeptOnHost& kept) {
  Model model{.architecture = architecture_of(gguf)};
  if (gguf.tensors.empty()) gguf.reject(gguf.tensors_offset, "not a model: it has no tensors");
  TensorReader reader(gguf, model.architecture, kept);
  model.trained_context = reader.number("context_length", 0, UINT32_MAX, 0);
  model.why_unknown = irregularity(gguf, model);
  if (model.why_unknown.empty()) {
    if (const Architecture* architecture = architecture_named(model.architecture)) {
      model.transformer = read_transformer(reader, *architecture, model.layers);
    } else {
      infer(gguf, reader, model);
    }
  }
  if (!model.transformer) model.layers = outline(gguf).layers;
  count_weights(gguf, kept, model);
  return model;
}

}  // namespace tenure::model
