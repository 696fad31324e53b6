#include "model/projector.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/steps.hpp"
#include "model/tensor_reader.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kMaxPositions = uint64_t{1} << 18;
constexpr uint64_t kAudioPositions = 1500;

// Those that take images of any size. The others scale each image, or each tile of it, to one size.
struct FreeSize {
  std::string_view type;
  uint64_t warm_up_tokens;
  uint64_t merge;  // patches along a token's side
};
constexpr FreeSize kFreeSizes[] = {
    {"dots_ocr", 2116, 1},
    {"gemma4v", 256, 3},
    {"glm4v", 2116, 2},
    {"hunyuanvl", 1024, 2},
    {"kimivl", 256, 1},
    {"lfm2", 256, 1},
    {"lightonocr", 256, 1},
    {"mimovl", 2116, 2},
    {"paddleocr", 784, 2},
    {"phi4", 256, 1},
    {"pixtral", 256, 1},
    {"qwen2.5o", 2116, 2},
    {"qwen2.5vl_merger", 2116, 2},
    {"qwen2vl_merger", 2116, 2},
    {"qwen3vl_merger", 2116, 2},
    {"youtuvl", 256, 2},
};

Encoder read_encoder(const Gguf& gguf, std::string_view keys, std::string_view prefix) {
  const auto tensor = [&](std::string_view name) { return gguf.tensor(strf("{}.blk.0.{}", prefix, name)); };
  Encoder encoder{.layers = gguf.number(strf("clip.{}.block_count", keys), 0, kMaxLayers),
                  .width = gguf.number(strf("clip.{}.embedding_length", keys), 1, kMaxWidth),
                  .heads = gguf.number(strf("clip.{}.attention.head_count", keys), 0, kMaxHeads),
                  .fused = tensor("attn_qkv.weight") != nullptr,
                  .gated = tensor("ffn_gate.weight") != nullptr,
                  .layer_norms = tensor("ln1.bias") != nullptr};
  // Older files have up and down the wrong way round.
  const GgufTensor* up = tensor("ffn_up.weight");
  encoder.hidden = std::clamp<uint64_t>(up ? std::max(up->extents[0], up->extents[1]) : 0, encoder.width, kMaxWidth);
  return encoder;
}

std::string_view vision_type(const Gguf& gguf) {
  for (const std::string_view key : {"clip.projector_type", "clip.vision.projector_type"}) {
    if (const GgufValue* value = gguf.value(key); value && value->text) return *value->text;
  }
  return "";
}

Encoder read_vision(const Gguf& gguf, uint64_t image_tokens, Projector& projector) {
  Encoder encoder = read_encoder(gguf, "vision", "v");
  const uint64_t patch = gguf.number("clip.vision.patch_size", 1, 1024);
  const uint64_t side = gguf.number("clip.vision.image_size", 0, 1 << 16) / patch;
  encoder.positions = side * side;
  const auto* free = std::ranges::find(kFreeSizes, vision_type(gguf), &FreeSize::type);
  if (free != std::end(kFreeSizes)) {
    const uint64_t merge = gguf.number("clip.vision.spatial_merge_size", 1, 16,
                                       gguf.number("clip.vision.projector.scale_factor", 1, 16, free->merge));
    projector.image_tokens = image_tokens ? image_tokens : free->warm_up_tokens;
    encoder.positions = projector.image_tokens * merge * merge;
    encoder.rotary = free->type != "lfm2" && free->type != "phi4";
  }
  if (encoder.positions > kMaxPositions) {
    gguf.reject(
        gguf.value("clip.vision.patch_size")->offset,
        strf("an image of {} patches; the limit is {}", with_commas(encoder.positions), with_commas(kMaxPositions)));
  }
  encoder.input_floats = 3 * patch * patch;
  encoder.masked = gguf.value("clip.vision.n_wa_pattern") != nullptr;
  return encoder;
}

// The layers decide the size. The few steps before and after them, which differ with each projector, are left out.
uint64_t compute_bytes(const Encoder& encoder, bool flash_attention) {
  const Settings settings;
  Steps steps(settings, encoder.positions, encoder.layer_norms, 64 * encoder.layers + 16);
  const uint64_t row = steps.activations(encoder.width);
  const auto project = [&](TensorId operand, uint64_t size) { return steps.result(size, {operand}); };
  const TensorId places = encoder.rotary ? steps.input(steps.activations(4)) : kNoTensor;
  const TensorId mask = encoder.masked ? steps.input(steps.activations(encoder.positions)) : kNoTensor;
  const TensorId image = steps.input(steps.activations(encoder.input_floats));
  TensorId stream = steps.copy(steps.copy(project(project(image, steps.bytes(image) / 2), row)));
  for (uint64_t layer = 0; layer < encoder.layers; ++layer) {
    const TensorId normed = steps.bare_norm(stream);
    const TensorId fused = encoder.fused ? project(normed, 3 * row) : kNoTensor;
    const auto heads = [&](bool placed) {
      const TensorId own = steps.slice(fused ? fused : project(normed, row), row);
      return steps.emit(placed ? steps.in_place(own, places) : own);
    };
    const TensorId query = heads(encoder.rotary);
    const TensorId key = heads(encoder.rotary);
    const TensorId value = heads(false);
    TensorId mixed = kNoTensor;
    if (flash_attention) {
      const auto halved = [&](TensorId id) { return id ? project(id, steps.bytes(id) / 2) : id; };
      mixed = steps.result(row, {query, halved(key), halved(value), halved(mask)});
    } else {
      const TensorId scores = steps.result(steps.activations(encoder.positions * encoder.heads), {key, query});
      mixed = steps.copy(steps.result(row, {steps.copy(value), steps.in_place(scores, mask)}));
    }
    stream = steps.in_place(project(mixed, row), stream);
    const TensorId fed = steps.bare_norm(stream);
    TensorId up = project(fed, steps.activations(encoder.hidden));
    if (encoder.gated) up = steps.result(steps.bytes(up), {project(fed, steps.bytes(up)), up});
    stream = steps.emit(steps.in_place(stream, project(up, row)));
  }
  steps.emit(stream);
  Graph graph = steps.finish();
  for (Tensor& tensor : graph.tensors) tensor.space = kHost;
  return buffer_sizes(graph, settings)[kHost];
}

}  // namespace

Projector describe_projector(const Gguf& gguf, uint64_t image_tokens) {
  const auto has = [&](std::string_view key) { return gguf.number(key, 0, 1, 0) != 0; };
  Projector projector;
  if (has("clip.has_vision_encoder")) projector.encoders.push_back(read_vision(gguf, image_tokens, projector));
  if (has("clip.has_audio_encoder")) {
    Encoder& audio = projector.encoders.emplace_back(read_encoder(gguf, "audio", "a"));
    audio.positions = kAudioPositions;
    audio.input_floats = 2 * gguf.number("clip.audio.num_mel_bins", 1, kMaxHeadWidth, 128);
  }
  if (projector.encoders.empty()) {
    gguf.reject(gguf.tensors_offset, "not a projector: its keys name neither a vision nor an audio encoder");
  }
  for (const auto& [name, tensor] : gguf.tensors) projector.weights.add(tensor.bytes);
  return projector;
}

uint64_t projector_bytes(const Projector& projector, const Settings& settings) {
  uint64_t bytes = projector.weights.aligned_to(32);
  for (const Encoder& encoder : projector.encoders) bytes += compute_bytes(encoder, settings.flash_attention);
  return bytes;
}

}  // namespace tenure::model
