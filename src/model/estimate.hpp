#pragma once

#include <vector>

#include "model/need.hpp"
#include "model/settings.hpp"

namespace tenure::model {

// For each space. The settings must meet with no objection(). Of a model whose layers are not known, only the weights.
std::vector<Need> estimate(const Model& model, const Settings& settings);

// The same without the compute buffer, and far quicker.
std::vector<Need> weights_and_cache(const Model& model, const Settings& settings);

}  // namespace tenure::model
