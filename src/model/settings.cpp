#include "model/settings.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace tenure::model {

uint32_t Settings::offloaded_layers() const { return std::accumulate(gpu_layers.begin(), gpu_layers.end(), 0U); }

uint64_t Settings::batch_tokens() const { return std::min(context, micro_batch); }

std::vector<uint32_t> share_layers(uint32_t layers, const std::vector<float>& proportions) {
  std::vector<uint32_t> counts(proportions.size());
  if (counts.empty()) return counts;
  std::vector<float> bounds(proportions.size());
  std::partial_sum(proportions.begin(), proportions.end(), bounds.begin());
  const float total = bounds.back();
  size_t gpu = 0;
  for (uint32_t layer = 0; layer < layers; ++layer) {
    const float position = static_cast<float>(layer) / static_cast<float>(layers);
    while (gpu + 1 < counts.size() && bounds[gpu] / total <= position) ++gpu;
    ++counts[gpu];
  }
  return counts;
}

std::vector<Space> place_layers(const Model& model, const Settings& settings) {
  std::vector<Space> spaces(model.placed_layers() - settings.offloaded_layers(), kHost);
  Space space = kHost;
  for (const uint32_t count : settings.gpu_layers) spaces.insert(spaces.end(), count, ++space);
  return spaces;
}

uint64_t cache_cells(const Transformer& shape, const Settings& settings, bool windowed) {
  uint64_t tokens = settings.context;
  if (windowed && !settings.full_window_cache) tokens = std::min(tokens, shape.window + settings.batch_tokens());
  return (tokens + kContextStep - 1) / kContextStep * kContextStep;
}

std::string objection(const Model& model, const Settings& settings) {
  if (settings.value_type->quantised() && !settings.flash_attention) {
    return strf("llama.cpp needs flash attention for a V cache of type {}", settings.value_type->name);
  }
  for (const TensorType* type : {settings.key_type, settings.value_type}) {
    if (model.transformer && model.transformer->head_width % type->block_elements != 0) {
      return strf("a cache of type {} has blocks of {}, which do not divide this model's heads of {}", type->name,
                  type->block_elements, model.transformer->head_width);
    }
  }
  return "";
}

std::string llama_flags(const Model& model, const Settings& settings) {
  constexpr uint64_t kDefaultBatch = 2048;  // which caps the micro-batch
  std::string flags = strf("-c {} -np 1 -ub {}", settings.context, settings.micro_batch);
  if (settings.micro_batch > kDefaultBatch) flags += strf(" -b {}", settings.micro_batch);
  flags += strf(" -fa {} -ctk {} -ctv {}", settings.flash_attention ? "on" : "off", settings.key_type->name,
                settings.value_type->name);
  if (settings.full_window_cache && model.transformer && model.transformer->window > 0) flags += " --swa-full";
  // Repacking for the CPU would make a second copy of an embedding that is also the output matrix.
  if (model.tied_bytes > 0 && settings.gpu_layers.empty()) flags += " --no-repack";
  if (settings.gpu_layers.empty()) return flags + " -dev none";
  flags += strf(" -ngl {}", settings.offloaded_layers());
  if (settings.gpu_layers.size() > 1) {
    for (size_t gpu = 0; gpu < settings.gpu_layers.size(); ++gpu) {
      flags += strf("{}{}", gpu == 0 ? " -ts " : ",", settings.gpu_layers[gpu]);
    }
  }
  return flags;
}

}  // namespace tenure::model
