// The choices that decide how much memory llama.cpp takes for a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "model/need.hpp"
#include "model/tensor_type.hpp"

namespace tenure::model {

inline constexpr uint64_t kMaxContext = uint64_t{1} << 26;
inline constexpr uint64_t kMaxMicroBatch = 65'536;
inline constexpr uint64_t kMaxSequences = 256;

// llama.cpp rounds the cache up to a multiple of this many tokens.
inline constexpr uint64_t kContextStep = 256;

// llama.cpp's logical batch, which caps the micro-batch.
inline constexpr uint64_t kDefaultBatch = 2048;

struct Settings {
  uint64_t context = 0;  // of all sequences together
  uint64_t micro_batch = 512;
  bool flash_attention = true;
  bool full_window_cache = true;
  const TensorType* key_type = type_named("f16");
  const TensorType* value_type = type_named("f16");
  std::vector<uint32_t> gpu_layers;  // for each GPU, in order; the host has the layers before them
  uint64_t sequences = 1;
  bool unified_cache = false;  // the sequences share one cache, and do not each get an equal part
  bool cache_on_host = false;
  uint32_t host_expert_layers = 0;         // the experts of this many first layers stay on the host
  std::vector<std::string> host_patterns;  // as do the tensors that these match; describe() must be told too
  bool vulkan = false;                     // the GPUs' backend, which lacks some steps
  std::optional<uint64_t> prompt_cache;    // llama-server's, in bytes
  std::optional<bool> projector_on_host;   // absent if there is none

  uint32_t offloaded_layers() const;
  uint64_t streams() const { return unified_cache ? 1 : sequences; }

  // Vulkan's is the device's own. These are those of Mesa's software device.
  uint64_t alignment(size_t space) const { return !vulkan || gpu_layers.empty() ? 32 : space == kHost ? 64 : 16; }

  // Whether such a tensor of that layer is on the host, wherever the layer is.
  bool keeps_on_host(Stay stay, size_t layer) const;
};

// How many tokens llama.cpp reserves its compute buffer for.
uint64_t batch_tokens(const Model& model, const Settings& settings);

// Divides layers among GPUs in the given proportions, rounding as llama.cpp does.
std::vector<uint32_t> share_layers(uint32_t layers, const std::vector<float>& proportions);

// The space of each layer, and last of the output.
std::vector<Space> place_layers(const Model& model, const Settings& settings);

// How many tokens a layer's cache holds in each stream.
uint64_t cache_cells(const Transformer& shape, const Settings& settings, bool windowed);

// How many numbers it keeps for each token's values.
uint64_t cached_values(const Transformer& shape, const Settings& settings, const Attention& attention);

// Why llama.cpp would refuse these settings; empty if it would not.
std::string objection(const Model& model, const Settings& settings);

// The arguments that make llama.cpp's programs use these settings.
std::string llama_flags(const Model& model, const Settings& settings);

}  // namespace tenure::model
