// Tries at packing one part. No single order or strategy suits all problems, and the time to a solution has a long
// tail, so many short and different tries beat one long one.
#pragma once

#include <mutex>
#include <random>

#include "plan/search.hpp"

namespace tenure::plan {

// Always gives a placement, in a time that is nearly linear in the items. It tries no harder than to reach `goal`.
Placement pack_quickly(const Part& part, Bytes goal);

// What all threads that work on a part share.
class SharedAttempts {
 public:
  explicit SharedAttempts(const Part& part) : part_(part) {}

 private:
  friend class Attempts;

  struct Greedy {
    std::vector<double> score;
    Placement placement;
    Bytes height = 0;
  };

  const Part& part_;
  std::mutex mutex_;
  uint64_t turns_ = 0;
  uint64_t greedy_turns_ = 0;
  std::optional<Overlaps> overlaps_;  // made at the first turn, if affordable
  std::shared_ptr<const Greedy> best_greedy_;
};

// One thread's.
class Attempts {
 public:
  struct Result {
    std::optional<Placement> placement;  // which may be above the target
    bool exhausted = false;              // as Search::Outcome::kExhausted
  };

  Attempts(std::shared_ptr<SharedAttempts> shared, uint64_t seed);

  Result next(Bytes target, const ShouldStop& should_stop);

 private:
  Result greedy(uint64_t turn, Bytes target, const ShouldStop& should_stop);
  Result exact(uint64_t turn, Bytes target, const ShouldStop& should_stop);
  std::vector<double> preference_scores();
  double uniform() { return std::uniform_real_distribution<>()(random_); }

  std::shared_ptr<SharedAttempts> shared_;
  const Part& part_;
  std::mt19937_64 random_;
  std::optional<Search> search_;
};

}  // namespace tenure::plan
