#include "report/series/trend.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tenure::report {
namespace {

// A few models loaded one after another also make a staircase.
constexpr size_t kFewestStepsInRun = 5;
constexpr size_t kFewestStepsInStretch = 3;
// The chance that noise alone makes this many minima rise in a row is 1 in 40,320.
constexpr size_t kSlices = 8;
constexpr size_t kFewestTroughs = 5;
// A late rise must last this times the root of the run's seconds: 5 s in a minute, 40 s in an hour, 17 min in 30 days.
constexpr double kShortestLateFactor = 0.65;
// A full cache whose entries are replaced drifts, but not by this share of its size.
constexpr double kLeastNoisyShare = 0.25;

class FloorCurve {
 public:
  FloorCurve(std::span<const Point> points, double kept) : points_(points), floor_(points.size()) {
    for (size_t at = points.size(); at-- > 0;) floor_[at] = kept = std::min(kept, points[at].value);
  }

  size_t last() const { return points_.size() - 1; }

  // The last point at or before that share of the busy time.
  size_t point_at(double share) const {
    const double wanted = points_.front().busy_seconds + share * busy_between(0, last()) + 1e-9;
    const auto after = std::ranges::upper_bound(points_, wanted, {}, &Point::busy_seconds);
    return static_cast<size_t>(after - points_.begin()) - 1;
  }

  size_t point_nearest(double share) const {
    const size_t before = point_at(share);
    if (before == last()) return before;
    const double beyond = share * busy_between(0, last()) - busy_between(0, before);
    return beyond > busy_between(before, before + 1) / 2 ? before + 1 : before;
  }

  double rise(size_t from, size_t to) const { return floor_[to] - floor_[from]; }
  double final_floor() const { return floor_.back(); }

  std::vector<size_t> steps_after(size_t from) const {
    std::vector<size_t> steps;
    for (size_t at = from + 1; at <= last(); ++at) {
      if (rise(at - 1, at) > 0) steps.push_back(at);
    }
    return steps;
  }

  // The most that was ever held and then given back.
  double noise_after(size_t from) const {
    double noise = 0;
    for (size_t at = from; at <= last(); ++at) noise = std::max(noise, points_[at].value - floor_[at]);
    return noise;
  }

  // It rose in both halves of the stretch, in the second at `least_pace` of the first or more, and has not stopped.
  bool keeps_rising(size_t from, size_t middle, double least_pace) const {
    const std::vector<size_t> steps = steps_after(from);
    if (steps.size() < kFewestStepsInStretch || rise(from, middle) <= 0) return false;
    // One burst may straddle the middle.
    if (busy_between(steps.front(), steps.back()) < busy_between(from, last()) / 4) return false;
    if (rise(middle, last()) * busy_between(from, middle) <
        least_pace * rise(from, middle) * busy_between(middle, last())) {
      return false;
    }
    double longest_pause = 0;
    for (size_t at = 0; at < steps.size(); ++at) {
      longest_pause = std::max(longest_pause, busy_between(at ? steps[at - 1] : from, steps[at]));
    }
    return busy_between(steps.back(), last()) <= std::max(3 * longest_pause, 0.15 * busy_between(from, last()));
  }

  bool minima_rise(size_t from) const {
    if (points_.size() - from < 2 * kSlices) return false;
    const double start = busy_between(0, from) / busy_between(0, last());
    const auto edge = [&](size_t slice) {
      return point_at(start + (1 - start) * static_cast<double>(slice) / kSlices);
    };
    double previous = -1;
    for (size_t slice = 0; slice < kSlices; ++slice) {
      const size_t begin = edge(slice);
      const size_t end = std::max(begin + 1, edge(slice + 1));
      const double lowest = std::ranges::min(points_.subspan(begin, end - begin), {}, &Point::value).value;
      if (lowest <= previous || lowest > points_.back().value) return false;
      previous = lowest;
    }
    return true;
  }

  // A saw whose teeth are too few for the slices. Each fall ends higher than the one before, by about as much.
  bool troughs_rise(double least_rise) const {
    const double depth = noise_after(0) / 2;
    std::vector<double> troughs;
    double peak = 0;
    bool is_falling = false;
    for (const Point& point : points_) {
      if (is_falling) {
        troughs.back() = std::min(troughs.back(), point.value);
        is_falling = point.value <= troughs.back() + depth / 2;
        peak = point.value;
      } else if (peak - point.value > depth) {
        troughs.push_back(point.value);
        is_falling = true;
      }
      peak = std::max(peak, point.value);
    }
    if (troughs.size() < kFewestTroughs || troughs.back() - troughs.front() < std::max(least_rise, depth / 2))
      return false;
    const double mean = (troughs.back() - troughs.front()) / static_cast<double>(troughs.size() - 1);
    const auto is_short = [&](double one, double next) { return next - one < mean / 3; };
    return std::ranges::adjacent_find(troughs, is_short) == troughs.end() && final_floor() >= troughs.back();
  }

  // As a cache of random keys does: each third of its rise adds clearly less than the one before.
  bool levels_off(double grain) const {
    const double start = busy_between(0, steps_after(0).front()) / busy_between(0, last());
    const auto third = [&](double at) {
      return rise(point_at(start + (1 - start) * at / 3), point_at(start + (1 - start) * (at + 1) / 3));
    };
    const auto is_slower = [&](double one, double next) { return next <= 0.72 * one - std::sqrt(grain * one) / 2; };
    return is_slower(third(0), third(1)) && is_slower(third(1), third(2));
  }

  double seconds_after(size_t from) const { return points_.back().seconds - points_[from].seconds; }

 private:
  double busy_between(size_t from, size_t to) const { return points_[to].busy_seconds - points_[from].busy_seconds; }

  std::span<const Point> points_;
  std::vector<double> floor_;  // at each point, the amount that is never given back afterwards
};

}  // namespace

Growth judge_growth(std::span<const Point> points, double kept, double least_rise, double grain) {
  if (points.empty()) return {};
  const FloorCurve trend(points, kept);
  if (trend.steps_after(0).size() < kFewestStepsInRun) return {};

  // The first third is warm-up.
  const size_t warm = trend.point_at(1.0 / 3);
  // Among few points, rounding down could leave the middle third without a step.
  const size_t late = trend.point_nearest(2.0 / 3);
  const double rise = trend.rise(warm, trend.last());
  if (rise >= least_rise && trend.keeps_rising(warm, late, 0.25)) {
    const double noise = trend.noise_after(warm);
    const bool large = rise >= kLeastNoisyShare * trend.final_floor();
    if (rise > (large ? 2 : 10) * noise || (large && trend.minima_rise(warm))) {
      const bool levels_off = trend.levels_off(grain);
      return {!levels_off, warm, levels_off};
    }
  }
  if (trend.troughs_rise(least_rise)) return {true, warm};

  // A leak may begin late. So does the last tooth of a saw, which the whole run's noise gives away.
  const double noise = trend.noise_after(0);
  const double shortest = std::max(2.0, kShortestLateFactor * std::sqrt(trend.seconds_after(0)));
  for (int parts = 3; parts < 10'000; parts *= 2) {
    const double share = 1.0 / parts;
    const size_t from = trend.point_at(1 - share);
    if (trend.seconds_after(from) < shortest) break;
    const double late_rise = trend.rise(from, trend.last());
    if (late_rise >= least_rise && late_rise > 2 * noise &&
        trend.keeps_rising(from, trend.point_at(1 - share / 2), 0.5))
      return {true, from};
  }
  return {};
}

Climb climb_of(std::span<const Point> points, double kept) {
  if (points.empty()) return {};
  const std::vector<size_t> steps = FloorCurve(points, kept).steps_after(0);
  return steps.empty() ? Climb{}
                       : Climb{steps.size(), points[steps.back()].seconds - points[steps.front()].seconds,
                               points[steps.back()].busy_seconds >= points.back().busy_seconds / 2};
}

}  // namespace tenure::report
