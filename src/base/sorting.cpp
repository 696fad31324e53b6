#include "base/sorting.hpp"

#include <algorithm>
#include <numeric>

namespace tenure {

std::vector<size_t> stable_order(size_t count, const std::function<bool(size_t, size_t)>& comes_before) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), std::cref(comes_before));
  return order;
}

}  // namespace tenure
