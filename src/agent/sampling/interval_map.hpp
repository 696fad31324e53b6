#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>

namespace tenure::agent {

template <class Value>
struct Interval {
  uintptr_t begin;
  uintptr_t end;
  Value value;
};

// Address ranges that do not overlap. Neighbours with equal values are one range.
template <class Value>
class IntervalMap {
 public:
  explicit IntervalMap(std::pmr::memory_resource* memory) : by_end_(memory) {}

  const Value* at(uintptr_t address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.begin <= address ? &found->second.value : nullptr;
  }

  void erase(uintptr_t begin, uintptr_t end) {
    for (auto next = by_end_.upper_bound(begin); begin < end && next != by_end_.end() && next->second.begin < end;) {
      Interval<Value>& range = next->second;
      if (range.begin < begin) by_end_.emplace_hint(next, begin, Interval<Value>{range.begin, begin, range.value});
      if (range.end > end) {
        range.begin = end;
        return;
      }
      next = by_end_.erase(next);
    }
  }

  void assign(uintptr_t begin, uintptr_t end, const Value& value) {
    if (begin >= end) return;
    erase(begin, end);
    if (const auto before = by_end_.find(begin); before != by_end_.end() && before->second.value == value) {
      begin = before->second.begin;
      by_end_.erase(before);
    }
    const auto after = by_end_.upper_bound(end);
    if (after != by_end_.end() && after->second.begin == end && after->second.value == value) {
      after->second.begin = begin;
    } else {
      by_end_.emplace_hint(after, end, Interval<Value>{begin, end, value});
    }
  }

  // Calls `visit` with the part of each range that lies between the two addresses, in order.
  template <class Visit>
  void for_each(uintptr_t begin, uintptr_t end, Visit visit) const {
    for (auto next = by_end_.upper_bound(begin); next != by_end_.end() && next->second.begin < end; ++next) {
      visit(Interval<Value>{std::max(begin, next->second.begin), std::min(end, next->second.end), next->second.value});
    }
  }

  size_t size() const { return by_end_.size(); }

 private:
  std::pmr::map<uintptr_t, Interval<Value>> by_end_;
};

}  // namespace tenure::agent
