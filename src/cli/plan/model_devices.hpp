#pragma once

#include <string>
#include <vector>

#include "cli/plan/options.hpp"
#include "model/need.hpp"

namespace tenure::cli {

// The host first, then each GPU in the order given.
struct Machine {
  std::vector<std::string> names;
  model::Capacities capacities;
  std::vector<uint64_t> overheads;  // the allowance for each one's runtime
  std::vector<std::string> notes;

  size_t gpus() const { return names.size() - 1; }
  bool is_vulkan() const;

  // What is left of each for models.
  model::Capacities room() const;
};

// From --device, --gpu-overhead and --beside. Throws InputError.
Machine machine_from(const PlanOptions& options);

}  // namespace tenure::cli
