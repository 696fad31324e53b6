#include "record/walk.hpp"

#include <algorithm>
#include <map>

#include "base/sorting.hpp"

namespace tenure::record {
namespace {

auto origin_of(const Holder& holder) {
  return std::tuple(holder.series, holder.state, holder.root, holder.variable, holder.reason, holder.is_closed,
                    holder.copy, holder.bound.limit, holder.path.empty() ? "" : holder.path.front().name);
}

void add_to(Holder& whole, const Holder& part) {
  whole.count += part.count;
  whole.bytes += part.bytes;
  whole.age = std::max(whole.age, part.age);
  whole.bound.size = std::max(whole.bound.size, part.bound.size);
  // The first step stays, even where a variable of that name has several types.
  const auto shared = std::ranges::mismatch(whole.path, part.path).in1 - whole.path.begin();
  whole.path.resize(std::min(whole.path.size(), std::max<size_t>(static_cast<size_t>(shared), 1)));
}

}  // namespace

void join_alike(std::vector<Holder>& holders, size_t most_paths) {
  std::map<decltype(origin_of(holders.front())), std::vector<Holder>> by_origin;
  for (Holder& holder : holders) {
    std::vector<Holder>& paths = by_origin[origin_of(holder)];
    const auto same = std::ranges::find_if(paths, [&](const Holder& other) {
      return other.path.size() <= holder.path.size() &&
             std::equal(other.path.begin(), other.path.end(), holder.path.begin());
    });
    if (same != paths.end()) {
      add_to(*same, holder);
      continue;
    }
    paths.push_back(std::move(holder));
    if (paths.size() <= (paths.front().copy ? 1 : most_paths)) continue;
    for (; paths.size() > 1; paths.pop_back()) add_to(paths.front(), paths.back());
  }
  holders.clear();
  for (auto& [origin, paths] : by_origin) std::ranges::move(paths, std::back_inserter(holders));
  sort_stably(holders, std::greater{}, [](const Holder& one) { return std::pair(one.bytes, one.count); });
}

}  // namespace tenure::record
