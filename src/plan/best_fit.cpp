#include "plan/best_fit.hpp"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

namespace tenure::plan {
namespace {

// How many holes are tried that are large enough but for alignment.
constexpr int kMostTries = 8;

class Holes {
 public:
  explicit Holes(Bytes floor) { insert(floor, kUnbounded); }

  Bytes take(const Part& part, const Item& item) {
    auto hole = by_size_.lower_bound({item.size, 0});
    for (int tries = 1; part.allowed_from(item, hole->second) + item.size > hole->second + hole->first; ++tries) {
      hole = tries < kMostTries ? std::next(hole) : std::prev(by_size_.end());
    }
    const Bytes begin = hole->second;
    const Bytes end = begin + hole->first;
    const Bytes offset = part.allowed_from(item, begin);
    erase(by_begin_.find(begin));
    insert(begin, offset);
    insert(offset + item.size, end);
    return offset;
  }

  void give_back(Bytes begin, Bytes end) {
    auto next = by_begin_.lower_bound(end);
    if (next != by_begin_.begin() && std::prev(next)->second == begin) {
      begin = std::prev(next)->first;
      erase(std::prev(next));
    }
    if (next != by_begin_.end() && next->first == end) {
      end = next->second;
      erase(next);
    }
    insert(begin, end);
  }

 private:
  void insert(Bytes begin, Bytes end) {
    if (begin == end) return;
    by_begin_.emplace(begin, end);
    by_size_.emplace(end - begin, begin);
  }

  void erase(std::map<Bytes, Bytes>::iterator hole) {
    by_size_.erase({hole->second - hole->first, hole->first});
    by_begin_.erase(hole);
  }

  std::map<Bytes, Bytes> by_begin_;
  std::set<std::pair<Bytes, Bytes>> by_size_;
};

}  // namespace

Placement best_fit_in_time(const Part& part) {
  Placement placement(part.items.size());
  std::vector<std::pair<uint32_t, uint32_t>> starts;
  Bytes floor = part.base;
  for (uint32_t index = 0; index < part.items.size(); ++index) {
    const Item& item = part.items[index];
    if (item.fixed()) {
      placement[index] = item.fixed_offset;
      floor = std::max(floor, item.fixed_offset + item.size);
    } else {
      starts.emplace_back(item.first, index);
    }
  }
  std::ranges::sort(starts);
  Holes holes(floor);
  std::priority_queue<std::pair<uint32_t, uint32_t>, decltype(starts), std::greater<>> ends;
  for (const auto& [section, index] : starts) {
    for (; !ends.empty() && ends.top().first <= section; ends.pop()) {
      const uint32_t ended = ends.top().second;
      holes.give_back(placement[ended], placement[ended] + part.items[ended].size);
    }
    placement[index] = holes.take(part, part.items[index]);
    ends.emplace(part.items[index].last, index);
  }
  return placement;
}

}  // namespace tenure::plan
