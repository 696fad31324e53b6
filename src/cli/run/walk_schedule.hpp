// Decides when one process's heap is walked. A walk pauses the program, so it needs a reason, and they grow rarer.
#pragma once

#include <optional>

#include "report/suspicions.hpp"

namespace tenure::cli {

class WalkSchedule {
 public:
  // Call it after each look at the recording. `age` is the process's, and `pause` what the last walk cost it.
  bool is_due(std::vector<report::Suspicion> suspicions, Duration age, Duration pause, bool was_conclusive);

  // What the next walk, or the one before the end, looks for.
  std::vector<record::Suspect> suspects() const;

 private:
  std::vector<report::Suspicion> seen_;    // at the last look
  std::vector<report::Suspicion> walked_;  // at any walk
  std::optional<Duration> walked_at_;
  Duration spacing_{};
  int walks_ = 0;
};

}  // namespace tenure::cli
