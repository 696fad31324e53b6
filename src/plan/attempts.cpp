#include "plan/attempts.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "plan/best_fit.hpp"

namespace tenure::plan {
namespace {

// Real graphs take about 500 steps an item. Lifetimes that leave memory in shreds can take far more.
constexpr uint64_t kQuickSteps = 200'000'000;
constexpr uint64_t kQuickStepsPerItem = 600;

// From "largest first" to "longest lived first".
constexpr std::array kDurationWeights = {0.1, 0.5, 0.0, 1.0, 3.0, 20.0};

constexpr uint64_t kTurnsPerGreedy = 4;
constexpr uint64_t kConflictsPerUnit = 100;

// The logarithm of size * duration^weight.
std::vector<double> area_scores(const Part& part, double duration_weight) {
  std::vector<double> scores;
  scores.reserve(part.items.size());
  for (const Item& item : part.items) {
    scores.push_back(std::log(static_cast<double>(item.size)) + duration_weight * std::log(item.duration));
  }
  return scores;
}

// First fit from the lowest hint up moves nothing higher, so it is at least as good as hints that are valid.
std::vector<double> hint_scores(const Part& part) {
  std::vector<double> scores = area_scores(part, 0);
  for (size_t index = 0; index < scores.size(); ++index) {
    const Bytes hint = part.items[index].hint;
    scores[index] = hint >= 0 ? static_cast<double>(-hint) : static_cast<double>(-kUnbounded) / (1 + scores[index]);
  }
  return scores;
}

// 1, 1, 2, 1, 1, 2, 4, ...: Luby's restart lengths, which are within a logarithm of the best for any problem.
uint64_t luby(uint64_t index) {
  while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

}  // namespace

Placement pack_quickly(const Part& part, Bytes goal) {
  std::optional<Placement> best;
  const auto reached = [&](std::optional<Placement> placement) {
    if (placement && (!best || part.height(*placement) < part.height(*best))) best = std::move(placement);
    return best && part.height(*best) <= goal;
  };
  const auto fit = [&](const std::vector<double>& scores) {
    return first_fit(part, order_by(part, scores),
                     [&](uint64_t steps) { return steps > kQuickSteps + kQuickStepsPerItem * part.items.size(); });
  };
  const bool hinted = std::ranges::any_of(part.items, [](const Item& item) { return item.hint >= 0; });
  if (!(hinted && reached(fit(hint_scores(part)))) && !reached(fit(area_scores(part, 0)))) {
    reached(best_fit_in_time(part));
  }
  return std::move(*best);
}

Attempts::Attempts(std::shared_ptr<SharedAttempts> shared, uint64_t seed)
    : shared_(std::move(shared)), part_(shared_->part_), random_(seed) {}

Attempts::Result Attempts::next(Bytes target, const ShouldStop& should_stop) {
  std::unique_lock lock(shared_->mutex_);
  const uint64_t turn = shared_->turns_++;
  if (turn == 0 && Overlaps::affordable(part_)) shared_->overlaps_.emplace(part_);
  const bool is_greedy = !shared_->overlaps_ || turn % kTurnsPerGreedy == 0;
  const uint64_t turn_of_kind = is_greedy ? shared_->greedy_turns_++ : turn - shared_->greedy_turns_;
  lock.unlock();
  return is_greedy ? greedy(turn_of_kind, target, should_stop) : exact(turn_of_kind, target, should_stop);
}

// After the standard orders it climbs from the best one: items that stuck out move forward in it.
Attempts::Result Attempts::greedy(uint64_t turn, Bytes target, const ShouldStop& should_stop) {
  std::unique_lock lock(shared_->mutex_);
  const auto best = shared_->best_greedy_;
  lock.unlock();
  std::vector<double> scores;
  if (turn < kDurationWeights.size() || !best) {
    scores = area_scores(part_, kDurationWeights[turn % kDurationWeights.size()]);
  } else {
    scores = best->score;
    const double level = std::lerp(static_cast<double>(best->height - 1), static_cast<double>(target), uniform());
    const double boost = std::exp(4 * uniform() - 1);
    for (size_t item = 0; item < scores.size(); ++item) {
      if (static_cast<double>(best->placement[item] + part_.items[item].size) > level)
        scores[item] += boost * uniform();
    }
  }
  std::optional<Placement> placement = first_fit(part_, order_by(part_, scores), should_stop);
  if (!placement) return {};
  auto tried = std::make_shared<SharedAttempts::Greedy>(
      SharedAttempts::Greedy{std::move(scores), *placement, part_.height(*placement)});
  lock.lock();
  if (!shared_->best_greedy_ || tried->height <= shared_->best_greedy_->height)
    shared_->best_greedy_ = std::move(tried);
  return {.placement = std::move(placement)};
}

Attempts::Result Attempts::exact(uint64_t turn, Bytes target, const ShouldStop& should_stop) {
  if (!search_) search_.emplace(part_, *shared_->overlaps_);
  const Search::Strategy strategy{
      .preference = order_by(part_, preference_scores()),
      .focus = static_cast<Search::Focus>(random_() % 3),
      .most_conflicts = kConflictsPerUnit * luby(turn + 1),
  };
  const Search::Outcome outcome = search_->run(target, strategy, should_stop);
  if (outcome == Search::Outcome::kFound) return {.placement = search_->placement()};
  return {.exhausted = outcome == Search::Outcome::kExhausted};
}

// A random blend of what makes an item hard to place later: its length, its size, a full section, past conflicts.
std::vector<double> Attempts::preference_scores() {
  const auto either = [&](double a, double b) { return random_() % 2 ? a : b; };
  const bool by_sections = random_() % 2;
  const double size_weight = either(0.01, 1);
  const double load_weight = random_() % 3 ? 0 : 1000 / static_cast<double>(std::ranges::max(part_.load));
  const double activity_weight = either(0, 1) / std::max(std::ranges::max(search_->activity()), 1.0);
  const double noise = either(0.1, 0.5);
  std::vector<double> scores;
  scores.reserve(part_.items.size());
  for (size_t index = 0; index < part_.items.size(); ++index) {
    const Item& item = part_.items[index];
    scores.push_back(std::log(by_sections ? item.last - item.first : item.duration) +
                     size_weight * std::log(static_cast<double>(item.size)) +
                     load_weight * static_cast<double>(shared_->overlaps_->peak_load[index]) +
                     activity_weight * search_->activity()[index] + noise * uniform());
  }
  return scores;
}

}  // namespace tenure::plan
