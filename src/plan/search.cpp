#include "plan/search.hpp"

#include <algorithm>
#include <utility>

namespace tenure::plan {
namespace {

constexpr size_t kLessonsPerItem = 48;       // each is looked at before the item is placed
constexpr size_t kMostRemembered = 1 << 20;  // bounds in all lessons together
constexpr double kActivityGrowth = 1.02;

}  // namespace

Search::Search(const Part& part, const Overlaps& overlaps)
    : part_(part),
      overlaps_(overlaps),
      activity_(part.items.size()),
      lessons_(part.items.size()),
      scratch_(part.items.size()) {}

Search::Outcome Search::run(Bytes capacity, const Strategy& strategy, const ShouldStop& should_stop) {
  reset(capacity, strategy.preference);
  bool alive = check_floors(0);
  for (uint64_t steps = 1, conflicts = 0;; ++steps) {
    if (steps % 64 == 0 && should_stop(steps)) return Outcome::kGaveUp;
    if (alive) {
      const uint32_t item = choose(strategy.focus);
      if (item == kNone) return Outcome::kFound;
      LessonPtr lesson = recall(item);
      alive = lesson ? block(item, std::move(lesson)) : place(item);
    } else {
      if (++conflicts > strategy.most_conflicts) return Outcome::kGaveUp;
      LessonPtr lesson;
      const uint32_t item = backtrack(lesson);
      if (item == kNone) return Outcome::kExhausted;
      remember(item, lesson);
      alive = block(item, std::move(lesson));
    }
  }
}

void Search::reset(Bytes capacity, const Order& preference) {
  const size_t count = part_.items.size();
  capacity_ = capacity;
  floor_.assign(count, 0);
  placed_.assign(count, false);
  conflict_.assign(count, 0);
  blocker_.assign(count, nullptr);
  rank_.resize(count);
  unplaced_load_ = part_.load;
  blocked_.clear();
  path_.clear();
  trail_.clear();
  freed_.clear();
  for (uint32_t rank = 0; rank < count; ++rank) rank_[preference[rank]] = rank;
  for (uint32_t item = 0; item < count; ++item) raise(item, std::max(part_.items[item].fixed_offset, part_.base));
}

uint32_t Search::choose(Focus focus) const {
  const auto is_open = [&](uint32_t item) { return !placed_[item] && !blocker_[item]; };
  const auto is_lower = [&](uint32_t a, uint32_t b) {
    return floor_[a] != floor_[b] ? floor_[a] < floor_[b] : rank_[a] < rank_[b];
  };
  const auto is_better = [&](uint32_t a, uint32_t b) {
    return focus != Focus::kLowest && activity_[a] != activity_[b] ? activity_[a] > activity_[b] : is_lower(a, b);
  };
  uint32_t best = kNone;
  for (uint32_t item = 0; item < floor_.size(); ++item) {
    if (is_open(item) && (best == kNone || is_better(item, best))) best = item;
  }
  if (focus == Focus::kLowest) return best;
  // Placing an item that has a lower neighbour would waste the room under it, so walk down into the valley.
  for (uint32_t from = kNone; from != best;) {
    from = best;
    for (const auto& neighbour : overlaps_.neighbours[from]) {
      if (is_open(neighbour.item) && is_lower(neighbour.item, best)) best = neighbour.item;
    }
    if (focus == Focus::kTroubledItem && floor_[best] == floor_[from]) return from;
  }
  return best;
}

Search::LessonPtr Search::recall(uint32_t item) {
  std::vector<LessonPtr>& lessons = lessons_[item];
  for (auto next = lessons.end(); next != lessons.begin();) {
    Lesson& lesson = **--next;
    if (lesson.capacity < capacity_) continue;
    const auto unmet = std::ranges::find_if(lesson.conditions, [&](Bound b) { return floor_[b.item] < b.offset; });
    if (unmet != lesson.conditions.end()) {
      // It is likely to be unmet next time too.
      std::iter_swap(unmet, lesson.conditions.begin());
    } else if (std::ranges::none_of(lesson.supports, [&](Bound support) { return placed_[support.item]; })) {
      std::rotate(next, next + 1, lessons.end());
      return lessons.back();
    }
  }
  return nullptr;
}

void Search::remember(uint32_t item, const LessonPtr& lesson) {
  std::vector<LessonPtr>& lessons = lessons_[item];
  lessons.push_back(lesson);
  remembered_ += lesson->size();
  if (lessons.size() > kLessonsPerItem) forget_oldest(lessons);
  while (remembered_ > kMostRemembered) {
    for (std::vector<LessonPtr>& others : lessons_) forget_oldest(others);
  }
  for (const Bound& condition : lesson->conditions) activity_[condition.item] += bump_;
  for (const Bound& support : lesson->supports) activity_[support.item] += bump_;
  bump_ *= kActivityGrowth;
  if (bump_ > 1e100) {
    for (double& activity : activity_) activity /= bump_;
    bump_ = 1;
  }
}

void Search::forget_oldest(std::vector<LessonPtr>& lessons) {
  if (lessons.empty()) return;
  remembered_ -= lessons.front()->size();
  lessons.erase(lessons.begin());
}

void Search::raise(uint32_t item, Bytes offset) {
  trail_.push_back({item, floor_[item]});
  floor_[item] = offset < kUnbounded ? part_.allowed_from(part_.items[item], offset) : kUnbounded;
}

void Search::mark_placed(uint32_t item, bool placed) {
  placed_[item] = placed;
  for (const Piece& piece : part_.pieces_of(part_.items[item])) {
    const Bytes change = placed ? -piece.weight : piece.weight;
    for (uint32_t section = piece.first; section < piece.last; ++section) unplaced_load_[section] += change;
  }
}

bool Search::place(uint32_t item) {
  Step step{.item = item, .placed = true, .raises = trail_.size(), .freed = freed_.size()};
  mark_placed(item, true);
  for (const auto& neighbour : overlaps_.neighbours[item]) {
    const Bytes offset = floor_[item] + neighbour.above;
    if (!placed_[neighbour.item] && floor_[neighbour.item] < offset) raise(neighbour.item, offset);
  }
  std::erase_if(blocked_, [&](uint32_t other) {
    const std::vector<Bound>& supports = blocker_[other]->supports;
    if (std::ranges::find(supports, item, &Bound::item) == supports.end()) return false;
    freed_.emplace_back(other, std::move(blocker_[other]));
    return true;
  });
  step.lifts = trail_.size();
  path_.push_back(step);
  lift_blocked();
  return check_floors(step.raises);
}

bool Search::block(uint32_t item, LessonPtr lesson) {
  path_.push_back({.item = item, .placed = false, .raises = trail_.size(), .lifts = trail_.size()});
  blocker_[item] = std::move(lesson);
  blocked_.push_back(item);
  lift_blocked();
  return check_floors(path_.back().raises);
}

// A chain of supports must end at an item that is not blocked, so the new floors are shortest paths from those.
// Working down from infinity finds them even where blocked items name each other.
void Search::lift_blocked() {
  std::vector<Bytes>& lifted = scratch_;
  for (const uint32_t item : blocked_) lifted[item] = kUnbounded;
  for (bool lowered = true; lowered;) {
    lowered = false;
    for (const uint32_t item : blocked_) {
      if (lifted[item] == floor_[item]) continue;
      for (const Bound& support : blocker_[item]->supports) {
        const Bytes base = blocker_[support.item] ? lifted[support.item] : floor_[support.item];
        const Bytes offset = std::max(base + support.offset, floor_[item]);
        if (offset >= lifted[item]) continue;
        lifted[item] = offset;
        lowered = true;
        if (offset == floor_[item]) break;
      }
    }
  }
  for (const uint32_t item : blocked_) {
    if (lifted[item] > floor_[item]) raise(item, lifted[item]);
  }
}

bool Search::check_floors(size_t first_change) {
  uint32_t first = kNone;
  uint32_t last = 0;
  Bytes highest = 0;
  for (const Bound& change : std::span(trail_).subspan(first_change)) {
    const Item& item = part_.items[change.item];
    const Bytes ceiling = std::min(capacity_ - item.size, item.fixed() ? item.fixed_offset : kUnbounded);
    if (floor_[change.item] > ceiling) {
      need(change.item, ceiling + 1);
      return false;
    }
    first = std::min(first, item.first);
    last = std::max(last, item.last);
    highest = std::max(highest, floor_[change.item] + (part_.has_windows ? item.size : 0));
  }
  for (uint32_t section = first; section < last; ++section) {
    if (!check_section(section, highest)) return false;
  }
  return true;
}

// The items whose floors are at or above any level must fit between that level and the capacity. `level` is the
// lowest at which that could fail: each item found below it makes room and moves it up.
bool Search::check_section(uint32_t section, Bytes highest_change) {
  Bytes level = capacity_ - unplaced_load_[section] + 1;
  if (level > highest_change) return true;
  high_.clear();
  for (const Overlaps::Member& member : overlaps_.members[section]) {
    if (placed_[member.item]) continue;
    if (floor_[member.item] + member.begin >= level) {
      high_.push_back(&member);
    } else {
      level += member.weight;
      if (level > highest_change) return true;
    }
  }
  for (Bytes before = -1; before != level;) {
    before = level;
    std::erase_if(high_, [&](const Overlaps::Member* member) {
      if (floor_[member->item] + member->begin >= level) return false;
      level += member->weight;
      return true;
    });
    if (level > highest_change || high_.empty()) return true;
  }
  for (const Overlaps::Member* member : high_) need(member->item, level - member->begin);
  return false;
}

void Search::need(uint32_t item, Bytes offset) { conflict_[item] = std::max(conflict_[item], offset); }

// Takes an item out of the conflict. Returns the least offset that, once aligned, gives what was needed of it.
Bytes Search::take_need(uint32_t item) {
  return part_.allowed_below(part_.items[item], std::exchange(conflict_[item], 0)) + 1;
}

uint32_t Search::backtrack(LessonPtr& lesson) {
  while (!path_.empty()) {
    const Step step = path_.back();
    path_.pop_back();
    undo_lifts(step);
    if (!step.placed) {
      blocker_[step.item] = nullptr;
      std::erase(blocked_, step.item);
    } else {
      lesson = undo_placing(step);
      if (lesson) return step.item;
    }
  }
  return kNone;
}

// Where the conflict needs a lifted floor, it now needs the reasons for that lift instead.
void Search::undo_lifts(const Step& step) {
  for (; trail_.size() > step.lifts; trail_.pop_back()) {
    const auto [item, floor] = trail_.back();
    floor_[item] = floor;
    if (conflict_[item] > floor) pending_.push_back({item, take_need(item)});
  }
  if (pending_.empty()) return;
  std::vector<Bytes>& explained = scratch_;
  for (const uint32_t item : blocked_) explained[item] = 0;
  while (!pending_.empty()) {
    const auto [item, offset] = pending_.back();
    pending_.pop_back();
    if (offset <= explained[item]) continue;
    if (std::exchange(explained[item], offset) == 0) {
      for (const Bound& condition : blocker_[item]->conditions) need(condition.item, condition.offset);
    }
    for (const Bound& support : blocker_[item]->supports) {
      const Bytes base = offset - support.offset;
      if (base <= floor_[support.item]) {
        need(support.item, base);
      } else {
        pending_.push_back({support.item, base});
      }
    }
  }
}

Search::LessonPtr Search::undo_placing(const Step& step) {
  mark_placed(step.item, false);
  for (; freed_.size() > step.freed; freed_.pop_back()) {
    blocked_.push_back(freed_.back().first);
    blocker_[blocked_.back()] = std::move(freed_.back().second);
  }
  bool to_blame = false;
  for (; trail_.size() > step.raises; trail_.pop_back()) {
    const auto [item, floor] = trail_.back();
    floor_[item] = floor;
    to_blame |= conflict_[item] > floor;
  }
  if (!to_blame) return nullptr;

  auto lesson = std::make_shared<Lesson>();
  lesson->capacity = capacity_;
  for (const auto& neighbour : overlaps_.neighbours[step.item]) {
    if (conflict_[neighbour.item] <= floor_[neighbour.item]) continue;
    need(step.item, take_need(neighbour.item) - neighbour.above);
    pending_.push_back({neighbour.item, neighbour.below});
  }
  lesson->supports = pending_;
  pending_.clear();
  for (uint32_t item = 0; item < conflict_.size(); ++item) {
    if (conflict_[item] > 0) pending_.push_back({item, std::exchange(conflict_[item], 0)});
  }
  lesson->conditions = pending_;
  pending_.clear();
  return lesson;
}

}  // namespace tenure::plan
