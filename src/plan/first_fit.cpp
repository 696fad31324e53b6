#include "plan/first_fit.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace tenure::plan {
namespace {

constexpr uint64_t kStepsBetweenAsking = 1 << 20;

struct Range {
  Bytes begin;
  Bytes end;
};

// Sorted, and neither overlapping nor touching.
using Ranges = std::vector<Range>;

// A segment tree over sections. The bytes in use during any stretch are the union of a logarithmic number of its
// sets, and neighbours merge in each, so a query passes far fewer ranges than there are buffers live.
class Occupancy {
 public:
  explicit Occupancy(const Part& part) : part_(part), throughout_(part.load.size()), sometime_(2 * part.load.size()) {}

  uint64_t steps() const { return steps_; }

  void occupy(const Item& item, Bytes offset) {
    for (const Piece& piece : part_.pieces_of(item)) {
      const Range range{offset + piece.begin, offset + piece.end};
      for_each_node_within(piece, [&](size_t node) {
        if (node < throughout_.size()) add(throughout_[node], range);
        // A set holds all that its children's do, so the first that has the range ends the climb.
        while (node > 0 && add(sometime_[node], range)) node /= 2;
      });
    }
  }

  Bytes lowest_free(const Item& item) {
    cursors_.clear();
    for (const Piece& piece : part_.pieces_of(item)) open_cursors(piece);
    Bytes offset = part_.base;
    for (size_t index = 0; index < cursors_.size();) {
      Cursor& cursor = cursors_[index];
      const Bytes before = offset;
      const Range* range = cursor.next;
      for (; range != cursor.end && range->begin < offset + cursor.item_end; ++range) {
        if (range->end > offset + cursor.item_begin) offset = part_.allowed_from(item, range->end - cursor.item_begin);
      }
      steps_ += 2 + (range - cursor.next);
      cursor.next = range;
      if (offset == before || index == 0) {
        ++index;
      } else {
        // The sets that were in the way lately are the likeliest to be so again.
        std::swap(cursor, cursors_[index / 2]);
        index = 0;
      }
    }
    return offset;
  }

 private:
  struct Cursor {
    const Range* next;
    const Range* end;
    Bytes item_begin;
    Bytes item_end;
  };

  template <class Visit>
  void for_each_node_within(const Piece& piece, Visit visit) const {
    const size_t leaves = throughout_.size();
    for (size_t left = leaves + piece.first, right = leaves + piece.last; left < right; left /= 2, right /= 2) {
      if (left % 2) visit(left++);
      if (right % 2) visit(--right);
    }
  }

  void open_cursors(const Piece& piece) {
    const auto open = [&](const Ranges& set) {
      if (!set.empty()) cursors_.push_back({set.data(), set.data() + set.size(), piece.begin, piece.end});
    };
    for_each_node_within(piece, [&](size_t node) { open(sometime_[node]); });
    size_t left = (throughout_.size() + piece.first) / 2;
    size_t right = (throughout_.size() + piece.last - 1) / 2;
    while (left > 0 || right > 0) {
      const size_t node = std::max(left, right);
      open(throughout_[node]);
      if (left == node) left /= 2;
      if (right == node) right /= 2;
    }
  }

  // False if the set held it already.
  bool add(Ranges& set, Range range) {
    const auto first = std::ranges::lower_bound(set, range.begin, {}, &Range::end);
    steps_ += 20;
    if (first != set.end() && first->begin <= range.begin && range.end <= first->end) return false;
    auto last = first;
    for (; last != set.end() && last->begin <= range.end; ++last) {
      range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
    }
    if (last - first != 1) steps_ += (set.end() - last) / 2;
    if (first == last) {
      set.insert(first, range);
    } else {
      *first = range;
      set.erase(first + 1, last);
    }
    return true;
  }

  const Part& part_;
  std::vector<Ranges> throughout_;  // of the pieces that span an inner node but not its parent
  std::vector<Ranges> sometime_;    // of those that span the node, or one below it, but not its parent
  std::vector<Cursor> cursors_;
  uint64_t steps_ = 0;
};

}  // namespace

Order order_by(const Part& part, const std::vector<double>& score) {
  Order order(part.items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](uint32_t item) { return std::tuple(-score[item], -part.items[item].duration, item); });
  return order;
}

std::optional<Placement> first_fit(const Part& part, const Order& order, const ShouldStop& should_stop) {
  Occupancy occupancy(part);
  Placement placement(part.items.size());
  uint64_t next_asking = kStepsBetweenAsking;
  for (const bool fixed : {true, false}) {
    for (const uint32_t index : order) {
      const Item& item = part.items[index];
      if (item.fixed() != fixed) continue;
      placement[index] = fixed ? item.fixed_offset : occupancy.lowest_free(item);
      occupancy.occupy(item, placement[index]);
      if (occupancy.steps() < next_asking) continue;
      if (should_stop(occupancy.steps())) return std::nullopt;
      next_asking = occupancy.steps() + kStepsBetweenAsking;
    }
  }
  return placement;
}

}  // namespace tenure::plan
