// The choices that decide how much memory llama.cpp takes for a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "model/tensor_type.hpp"

namespace tenure::model {

inline constexpr uint64_t kMaxContext = uint64_t{1} << 26;
inline constexpr uint64_t kMaxMicroBatch = 65'536;
inline constexpr size_t kMaxGpus = 15;

// llama.cpp rounds the cache up to a multiple of this many tokens.
inline constexpr uint64_t kContextStep = 256;

// Memory spaces are numbered: the host, then each GPU.
using Space = uint8_t;
inline constexpr Space kHost = 0;

struct Settings {
  uint64_t context = 0;
  uint64_t micro_batch = 512;
  bool flash_attention = true;
  bool full_window_cache = true;
  const TensorType* key_type = type_named("f16");
  const TensorType* value_type = type_named("f16");
  std::vector<uint32_t> gpu_layers;  // for each GPU, in order; the host has the layers before them

  uint32_t offloaded_layers() const;
  uint64_t batch_tokens() const;
};

// Divides layers among GPUs in the given proportions, rounding as llama.cpp does.
std::vector<uint32_t> share_layers(uint32_t layers, const std::vector<float>& proportions);

// The space of each layer, and last of the output.
std::vector<Space> place_layers(const Model& model, const Settings& settings);

// How many tokens a layer's cache holds.
uint64_t cache_cells(const Transformer& shape, const Settings& settings, bool windowed);

// Why llama.cpp would refuse these settings; empty if it would not.
std::string objection(const Model& model, const Settings& settings);

// The arguments that make llama.cpp's programs use these settings.
std::string llama_flags(const Model& model, const Settings& settings);

}  // namespace tenure::model
