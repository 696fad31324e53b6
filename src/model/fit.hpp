// What to change when a model does not fit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/estimate.hpp"

namespace tenure::model {

// In bytes, for each space.
using Capacities = std::vector<uint64_t>;

struct Remedy {
  std::string_view kind;
  std::string summary;
  Settings settings;
  std::vector<Need> needs;
};

bool fits(const std::vector<Need>& needs, const Capacities& capacities);

// Settings that fit, each of which changes one thing. If there are none, one that changes several, or nothing.
std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities);

}  // namespace tenure::model
