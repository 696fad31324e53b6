// Tells a leak from a cache, a burst and noise. docs/contributing/verdicts.md gives the rules in words.
#pragma once

#include <span>

namespace tenure::report {

struct Point {
  double busy_seconds;  // a clock that stands still while the process is idle
  double seconds;
  double value;
};

struct Growth {
  bool rising = false;
  size_t from = 0;          // the first point of the stretch in which it rose
  bool levels_off = false;  // it still rises, but ever more slowly
};

// Whether the value keeps rising after warm-up, by at least `least_rise`. `kept` is what remained after the last
// point, when the process was idle: what is given back then did not leak.
// `grain` is what one sampled block stands for, by which the values vary by chance.
Growth judge_growth(std::span<const Point> points, double kept, double least_rise, double grain = 0);

// How often and for how long the amount that is never given back has risen.
struct Climb {
  size_t steps = 0;
  double seconds = 0;
  bool is_recent = false;  // the last step is in the second half of the busy time
};

Climb climb_of(std::span<const Point> points, double kept);

}  // namespace tenure::report
