// The sets of models that a process has: what is loaded, and how often each model was found, loaded and evicted.
#pragma once

#include "record/model_rows.hpp"

namespace tenure::report {

// One model, or with an empty name the whole set.
struct ModelUse {
  std::string set;
  std::string name;
  std::vector<std::pair<std::string, record::ModelMemory>> spaces;  // the host comes first
  std::array<uint64_t, record::kModelEvents.size()> events{};
  double wait_seconds = 0;
  double load_seconds = 0;

  uint64_t count(record::ModelEvent event) const { return events[static_cast<size_t>(event)]; }
  uint64_t failures() const;
};

// The name of the model, or of the set.
std::string title_of(const ModelUse& use);
// Its figures, in one line.
std::string describe(const ModelUse& use);

}  // namespace tenure::report
