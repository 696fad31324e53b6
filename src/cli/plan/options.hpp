#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::cli {

// The exit status when something does not fit, or no placement was found in time.
inline constexpr int kDoesNotFit = 1;

// The arguments of `tenure plan`, as typed.
struct PlanOptions {
  std::vector<std::string> files;
  std::optional<std::string> file;  // the first
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::optional<std::string> time_limit;

  // For a list of buffers.
  std::vector<std::string> capacities;

  // For any model.
  std::vector<std::string> devices;
  std::optional<std::string> gpu_overhead;
  std::optional<std::string> beside;
  std::vector<std::string> engines;

  // For one that has a cache.
  std::optional<std::string> context;
  std::optional<std::string> parallel;
  std::optional<std::string> cache_type;

  // For GGUF.
  std::optional<std::string> micro_batch;
  std::optional<std::string> flash_attention;
  std::optional<std::string> gpu_layers;
  std::optional<std::string> tensor_split;
  std::optional<std::string> swa_full;
  std::optional<std::string> kv_unified;
  std::optional<std::string> kv_offload;
  std::optional<std::string> cpu_moe;
  std::vector<std::string> overrides;
  std::optional<std::string> cache_ram;
  std::optional<std::string> projector;
  std::optional<std::string> projector_offload;
  std::optional<std::string> image_tokens;
  std::optional<std::string> draft;
  std::optional<std::string> draft_gpu_layers;
  std::optional<std::string> draft_cache_type;

  // What only llama.cpp's own spellings say.
  std::optional<std::string> logical_batch;
  bool no_gpu = false;
  bool gpus_optional = false;  // as in llama.cpp, layers for a GPU stay on the host if there is none
  bool server = false;

  // For ONNX.
  std::vector<std::string> shapes;
  std::vector<std::string> fills;
  std::optional<std::string> memory_pattern;
  std::optional<std::string> arena;
  bool pool = false;

  // For a Hugging Face folder.
  std::optional<std::string> dtype;
};

// "8192", or "8k" as contexts are often written. Throws InputError.
uint64_t parse_count(std::string_view option, std::string_view text, uint64_t least, uint64_t most);

}  // namespace tenure::cli
