#pragma once

#include <string>
#include <vector>

#include "model/fit.hpp"

namespace tenure::cli {

// The host first, then each GPU in the order given.
struct Machine {
  std::vector<std::string> names;
  model::Capacities capacities;

  size_t gpus() const { return names.size() - 1; }
};

// From the values of --device. Throws InputError.
Machine machine_from(const std::vector<std::string>& devices);

// Without starting the driver, which can take seconds.
bool has_cuda_driver();

}  // namespace tenure::cli
