#pragma once

#include "plan/improve.hpp"
#include "plan/problem.hpp"

namespace tenure::plan {

struct Options {
  Duration time_limit = std::chrono::seconds(1);  // the heuristic always runs to its end; 0 asks for no more
  unsigned threads = 0;                           // 0 for one on each core that the process may use
  std::function<void(const Progress&)> on_progress;
};

// Plans every space, whether or not another fits. The validator has passed the result.
// Throws InputError if fixed buffers collide.
Plan solve(const Problem& problem, const Options& options = {});

}  // namespace tenure::plan
