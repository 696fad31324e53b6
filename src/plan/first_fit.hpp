// Greedy packing: each item in turn takes the lowest offset that is free throughout its life.
#pragma once

#include <functional>

#include "plan/part.hpp"

namespace tenure::plan {

// Indexes of a part's items.
using Order = std::vector<uint32_t>;

// Asked now and then, with the steps of work done so far, whether to give up.
using ShouldStop = std::function<bool(uint64_t steps)>;

// By falling `score`, which has one entry for each item; then the longest lived first.
Order order_by(const Part& part, const std::vector<double>& score);

// Fixed items go first, wherever they are in `order`. Nothing if it gave up.
std::optional<Placement> first_fit(const Part& part, const Order& order, const ShouldStop& should_stop);

}  // namespace tenure::plan
