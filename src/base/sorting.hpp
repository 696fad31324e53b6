// A stable sort that is compiled once. std::stable_sort takes a fifth of a second to compile for each use.
#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

namespace tenure {

// The numbers below `count`, stably sorted.
std::vector<size_t> stable_order(size_t count, const std::function<bool(size_t, size_t)>& comes_before);

// As std::ranges::stable_sort. It moves no item more than twice.
template <class Items, class Key, class Compare = std::less<>>
void sort_stably(Items&& items, Compare compare, Key key) {
  const auto first = std::begin(items);
  const auto at = [&](size_t index) -> auto& { return first[static_cast<ptrdiff_t>(index)]; };
  std::vector<size_t> sources = stable_order(std::size(items), [&](size_t left, size_t right) {
    return compare(std::invoke(key, at(left)), std::invoke(key, at(right)));
  });
  for (size_t start = 0; start < sources.size(); ++start) {
    if (sources[start] == start) continue;
    auto displaced = std::move(at(start));
    size_t gap = start;
    for (; sources[gap] != start; gap = std::exchange(sources[gap], gap)) at(gap) = std::move(at(sources[gap]));
    at(gap) = std::move(displaced);
    sources[gap] = gap;
  }
}

}  // namespace tenure
