// An exact search for a placement within a capacity, which learns from its dead ends.
//
// It builds from the bottom up. Each item has a floor, the lowest offset left to it, and a step places one item on
// its floor, under all of its unplaced neighbours. A dead end is explained by a conflict: floors that cannot all
// hold. Undoing a step that raised none of those floors would change nothing, so the search jumps back over it.
// A step that did raise some yields a lesson: the item lies above at least one of those that it raised. The item is
// then blocked until one of them is placed, which lifts its own floor. Lessons state their conditions, so they
// hold in other branches and after restarts.
#pragma once

#include <memory>

#include "plan/first_fit.hpp"
#include "plan/overlaps.hpp"

namespace tenure::plan {

class Search {
 public:
  enum class Outcome {
    kFound,
    kExhausted,  // a proof that nothing fits, unless the part has windows, which let items interlock
    kGaveUp,
  };

  // Where to build next.
  enum class Focus { kLowest, kTroubledValley, kTroubledItem };

  struct Strategy {
    Order preference;  // among items that are equally low
    Focus focus = Focus::kLowest;
    uint64_t most_conflicts = 0;
  };

  Search(const Part& part, const Overlaps& overlaps);

  // Starts from nothing placed, with the lessons of earlier runs.
  Outcome run(Bytes capacity, const Strategy& strategy, const ShouldStop& should_stop);

  // After kFound.
  const Placement& placement() const { return floor_; }

  // How much each item took part in recent conflicts.
  const std::vector<double>& activity() const { return activity_; }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Bound {
    uint32_t item;
    Bytes offset;
  };

  // Within `capacity`, if each of `conditions` is at its offset or higher, the item lies above one of `supports`,
  // by the offset given there.
  struct Lesson {
    Bytes capacity;
    std::vector<Bound> conditions;
    std::vector<Bound> supports;

    size_t size() const { return conditions.size() + supports.size(); }
  };
  using LessonPtr = std::shared_ptr<Lesson>;

  struct Step {
    uint32_t item;
    bool placed;    // or else blocked
    size_t raises;  // where the floors that it raised itself start in `trail_`
    size_t lifts;   // and those of blocked items, which followed
    size_t freed;   // where the items that it unblocked start in `freed_`
  };

  void reset(Bytes capacity, const Order& preference);
  uint32_t choose(Focus focus) const;
  LessonPtr recall(uint32_t item);
  void remember(uint32_t item, const LessonPtr& lesson);
  void forget_oldest(std::vector<LessonPtr>& lessons);

  // These return false, with the conflict set, at a dead end.
  bool place(uint32_t item);
  bool block(uint32_t item, LessonPtr lesson);
  bool check_floors(size_t first_change);
  bool check_section(uint32_t section, Bytes highest_change);

  void raise(uint32_t item, Bytes offset);
  void lift_blocked();
  void mark_placed(uint32_t item, bool placed);

  // Undoes steps until one yields a lesson, and returns its item. kNone if there is none left.
  uint32_t backtrack(LessonPtr& lesson);
  void undo_lifts(const Step& step);
  LessonPtr undo_placing(const Step& step);
  void need(uint32_t item, Bytes offset);
  Bytes take_need(uint32_t item);

  const Part& part_;
  const Overlaps& overlaps_;
  Bytes capacity_ = 0;

  std::vector<Bytes> floor_;
  std::vector<uint8_t> placed_;
  std::vector<Bytes> unplaced_load_;  // by section
  std::vector<uint32_t> rank_;
  std::vector<LessonPtr> blocker_;
  std::vector<uint32_t> blocked_;

  std::vector<Step> path_;
  std::vector<Bound> trail_;  // earlier floors
  std::vector<std::pair<uint32_t, LessonPtr>> freed_;

  std::vector<Bytes> conflict_;  // by item; 0 for those not in it
  std::vector<double> activity_;
  double bump_ = 1;
  std::vector<std::vector<LessonPtr>> lessons_;  // by item, the most recently used last
  size_t remembered_ = 0;

  std::vector<Bytes> scratch_;  // by item
  std::vector<Bound> pending_;
  std::vector<const Overlaps::Member*> high_;
};

}  // namespace tenure::plan
