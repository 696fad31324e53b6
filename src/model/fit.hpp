// What to change when a model does not fit.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/estimate.hpp"

namespace tenure::model {

// Where the figures come from. `quick` may leave parts out; `full` gives nothing if it cannot answer.
struct Estimator {
  std::function<std::vector<Need>(const Settings&)> quick;
  std::function<std::optional<std::vector<Need>>(const Settings&)> full;
};

// tenure's own figures. It refers to the model.
Estimator own_estimator(const Model& model);

struct Remedy {
  std::string_view kind;
  std::string summary;
  Settings settings;
  std::vector<Need> needs;
};

// Settings that fit, each of which changes one thing. If there are none, one that changes several, or nothing.
std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities);
std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities,
                                  const Estimator& estimator);

}  // namespace tenure::model
