#include "cli/run/walk_schedule.hpp"

#include <algorithm>

#include "report/series/site_groups.hpp"

namespace tenure::cli {
namespace {

using namespace std::chrono_literals;
using report::Suspicion;

constexpr Duration kFirstSpacing = 500ms;
constexpr Duration kLongestSpacing = 1h;
// The program is paused for at most 1 part in this many of the time. The first walks may follow each other sooner.
constexpr int kPauseRestFactor = 50;

auto find_same(std::vector<Suspicion>& known, const Suspicion& one) {
  return std::ranges::find_if(known, [&](const Suspicion& other) {
    return other.suspect.kind == one.suspect.kind && report::overlap(other.suspect.series, one.suspect.series);
  });
}

bool is_about(uint64_t bytes, uint64_t other) { return std::max(bytes, other) - std::min(bytes, other) <= bytes / 16; }

}  // namespace

bool WalkSchedule::is_due(std::vector<Suspicion> suspicions, Duration age, Duration pause, bool was_conclusive) {
  bool has_news = false;
  bool has_moving = false;
  bool may_pause = false;
  for (const Suspicion& one : suspicions) {
    // What only one look shows may be a load, or one model replacing another.
    const auto before = find_same(seen_, one);
    const bool is_weights = one.suspect.kind == record::Suspect::Kind::kWeights;
    if (before == seen_.end() || (is_weights && !is_about(before->bytes, one.bytes))) continue;
    const auto walked = find_same(walked_, one);
    const bool is_news = walked == walked_.end() || (!one.is_moving && !is_about(walked->bytes, one.bytes));
    has_news |= is_news;
    has_moving |= one.is_moving;
    may_pause |= is_news && !is_weights;
  }
  seen_ = std::move(suspicions);
  const Duration since = walked_at_ ? age - *walked_at_ : Duration::max();
  const bool is_time_again = has_moving && since >= std::max(spacing_, was_conclusive ? 4 * walked_at_.value_or(age)
                                                                                      : walked_at_.value_or(age) / 2);
  if (since < (walks_ < 4 ? 5 : kPauseRestFactor) * pause || !((has_news && since >= spacing_) || is_time_again))
    return false;

  for (const Suspicion& one : seen_) {
    const auto walked = find_same(walked_, one);
    (walked == walked_.end() ? walked_.emplace_back() : *walked) = one;
  }
  walked_at_ = age;
  ++walks_;
  if (may_pause || is_time_again || spacing_ < 4 * kFirstSpacing)
    spacing_ = std::clamp(2 * spacing_, kFirstSpacing, kLongestSpacing);
  return true;
}

std::vector<record::Suspect> WalkSchedule::suspects() const {
  std::vector<record::Suspect> suspects(seen_.size());
  std::ranges::transform(seen_, suspects.begin(), &Suspicion::suspect);
  return suspects;
}

}  // namespace tenure::cli
