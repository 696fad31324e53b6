// Lowers the placements of spaces, on several threads, until each reaches its goal or the time is up.
#pragma once

#include <functional>

#include "base/units.hpp"
#include "plan/part.hpp"

namespace tenure::plan {

struct Packing {
  std::vector<Part> parts;
  std::vector<Placement> placements;  // one for each part
  Bytes capacity = -1;                // -1 for none
  Bytes proven_bound = 0;             // no plan is smaller
  Bytes floor = 0;                    // the search can find nothing lower; at least `proven_bound`

  // A capacity that is out of reach leaves the question of how much is needed.
  Bytes goal() const { return std::max(capacity, floor); }
};

struct Progress {
  uint32_t space = 0;
  uint64_t best = 0;
  uint64_t goal = 0;
};

// `on_progress`, if set, is called on this thread between attempts.
void improve(const std::vector<Packing*>& packings, Clock::time_point deadline, unsigned threads,
             const std::function<void(const Progress&)>& on_progress);

}  // namespace tenure::plan
