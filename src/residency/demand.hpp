// How likely a model is to be asked for next. Time is counted in leases, so a quiet night forgets nothing.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tenure::residency {

// Each lease weighs a little more than the one before, which is the same as all earlier ones fading.
struct LeaseClock {
  static constexpr double kHeaviest = 1e100;

  // A model's history reaches back about this many leases for each model that there is.
  void set_model_count(size_t models) { growth = 1 + 1 / (24 * static_cast<double>(std::max<size_t>(models, 4))); }

  uint64_t now = 0;
  double growth = 1;
  double weight = 1;
  double total = 0;
};

struct Demand {
  void note(LeaseClock& clock) {
    last = ++clock.now;
    clock.weight *= clock.growth;
    clock.total += clock.weight;
    weight += clock.weight;
  }

  // Frequency, unless it has been idle for longer than that would explain; and recency, for requests that come in runs.
  double chance(const LeaseClock& clock) const {
    const auto age = static_cast<double>(clock.now - last + 1);
    return std::min(weight / std::max(clock.total, clock.weight), 4 / age) + 0.25 / age;
  }

  uint64_t last = 0;
  double weight = 0;
};

}  // namespace tenure::residency
