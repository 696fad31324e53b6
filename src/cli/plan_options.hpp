#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tenure::cli {

// The exit status when something does not fit, or no placement was found in time.
inline constexpr int kDoesNotFit = 1;

// The arguments of `tenure plan`, as typed.
struct PlanOptions {
  std::optional<std::string> file;
  std::optional<std::string> format;
  std::optional<std::string> output;

  // For a list of buffers.
  std::vector<std::string> capacities;
  std::optional<std::string> time_limit;

  // For a model.
  std::optional<std::string> context;
  std::optional<std::string> micro_batch;
  std::optional<std::string> flash_attention;
  std::vector<std::string> devices;
  std::optional<std::string> gpu_layers;
  std::optional<std::string> tensor_split;
  std::optional<std::string> cache_type;
  std::optional<std::string> swa_full;
};

}  // namespace tenure::cli
