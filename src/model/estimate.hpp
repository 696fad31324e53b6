#pragma once

#include <cstdint>
#include <vector>

#include "model/settings.hpp"

namespace tenure::model {

// The cache and the compute buffer are 0 for a model whose graph is not known.
struct Need {
  uint64_t weights = 0;
  uint64_t kv = 0;
  uint64_t compute = 0;

  uint64_t certain() const { return weights + kv; }
  uint64_t total() const { return certain() + compute; }
};

// For each space. The settings must meet with no objection().
std::vector<Need> estimate(const Model& model, const Settings& settings);

// The same without the compute buffer, and far quicker.
std::vector<Need> weights_and_cache(const Model& model, const Settings& settings);

}  // namespace tenure::model
