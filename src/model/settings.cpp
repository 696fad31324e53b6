#include "model/settings.hpp"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace tenure::model {
namespace {

uint64_t stream_cells(const Settings& settings) {
  return next_multiple(next_multiple(settings.context, kContextStep) / settings.streams(), kContextStep);
}

uint64_t micro_batch(const Transformer& shape, const Settings& settings) {
  return shape.causal ? std::min(settings.context, settings.micro_batch) : settings.micro_batch;
}

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string placement_flags(const Settings& settings) {
  std::string flags = strf(" -ngl {}", settings.offloaded_layers());
  for (size_t gpu = 0; settings.gpu_layers.size() > 1 && gpu < settings.gpu_layers.size(); ++gpu) {
    flags += strf("{}{}", gpu == 0 ? " -ts " : ",", settings.gpu_layers[gpu]);
  }
  if (settings.host_expert_layers > 0) flags += strf(" -ncmoe {}", settings.host_expert_layers);
  std::string overrides;
  for (const std::string& pattern : settings.host_patterns) overrides += strf(",{}=CPU", pattern);
  if (!overrides.empty()) flags += " -ot " + shell_quoted(overrides.substr(1));
  if (settings.cache_on_host) flags += " -nkvo";
  return flags;
}

}  // namespace

uint32_t Settings::offloaded_layers() const { return std::accumulate(gpu_layers.begin(), gpu_layers.end(), 0U); }

bool Settings::keeps_on_host(Stay stay, size_t layer) const {
  return stay == Stay::kOnHost || (stay == Stay::kExpert && layer < host_expert_layers) ||
         (stay == Stay::kUnusualScan && vulkan);
}

uint64_t batch_tokens(const Model& model, const Settings& settings) {
  if (!model.transformer) return std::min(settings.context, settings.micro_batch);
  const uint64_t context = stream_cells(settings) * settings.streams();
  return next_multiple(std::min(context, micro_batch(*model.transformer, settings)), settings.sequences);
}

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
  if (!windowed || settings.full_window_cache) return stream_cells(settings);
  const uint64_t windows = shape.window * (settings.unified_cache ? settings.sequences : 1);
  return next_multiple(std::min(stream_cells(settings), windows + micro_batch(shape, settings)), kContextStep);
}

// Without flash attention the values are stored transposed, and every layer's are then as wide as the widest.
uint64_t cached_values(const Transformer& shape, const Settings& settings, const Attention& attention) {
  return settings.flash_attention ? attention.value_row() : shape.widest_value_row;
}

std::string objection(const Model& model, const Settings& settings) {
  if (settings.value_type->quantised() && !settings.flash_attention) {
    return strf("llama.cpp needs flash attention for a V cache of type {}", settings.value_type->name);
  }
  if (settings.sequences > std::min(settings.context, std::max(settings.micro_batch, kDefaultBatch))) {
    return strf("a context of {} is too short for {}", settings.context, plural(settings.sequences, "sequence"));
  }
  for (const Layer& layer : model.layers) {
    if (!layer.attention) continue;
    for (const auto& [type, width] : {std::pair(settings.key_type, layer.attention->key_width),
                                      std::pair(settings.value_type, layer.attention->value_width)}) {
      if (width % type->block_elements == 0) continue;
      return strf("a cache of type {} has blocks of {}, which do not divide this model's heads of {}", type->name,
                  type->block_elements, width);
    }
  }
  return "";
}

std::string llama_flags(const Model& model, const Settings& settings) {
  std::string flags = strf("-c {} -np {}", settings.context, settings.sequences);
  if (settings.unified_cache) flags += " -kvu";
  flags += strf(" -ub {}", settings.micro_batch);
  if (settings.micro_batch > kDefaultBatch) flags += strf(" -b {}", settings.micro_batch);
  flags += strf(" -fa {} -ctk {} -ctv {}", settings.flash_attention ? "on" : "off", settings.key_type->name,
                settings.value_type->name);
  const bool windows_unknown = !model.transformer || model.transformer->inferred;
  if (settings.full_window_cache && (windows_unknown || model.has_windows())) flags += " --swa-full";
  // Repacking for the CPU would make a second copy of an embedding that is also the output matrix.
  if ((model.tied_bytes > 0 || !model.transformer) && settings.gpu_layers.empty()) flags += " --no-repack";
  flags += settings.gpu_layers.empty() ? " -dev none" : placement_flags(settings);
  if (settings.projector_on_host.value_or(false)) flags += " --no-mmproj-offload";
  if (settings.prompt_cache) flags += strf(" -cram {}", *settings.prompt_cache / kMiB);
  return flags;
}

}  // namespace tenure::model
