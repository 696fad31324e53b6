#pragma once

#include "plan/part.hpp"

namespace tenure::plan {

// Packs as a run-time allocator would: in order of time, each item into the smallest hole. It makes no use of gaps
// or of the room under fixed items, but takes O(n log n) time whatever the problem.
Placement best_fit_in_time(const Part& part);

}  // namespace tenure::plan
