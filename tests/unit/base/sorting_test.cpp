#include "base/sorting.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

namespace tenure {
namespace {

TEST(Sorting, AgreesWithTheStandardStableSort) {
  using Item = std::pair<unsigned, std::string>;
  std::mt19937 random(1);
  for (size_t count = 0; count < 200; ++count) {
    std::vector<Item> items(count);
    for (size_t at = 0; at < count; ++at) items[at] = {random() % 8, std::to_string(at)};
    std::vector<Item> expected = items;
    std::ranges::stable_sort(expected, std::greater{}, &Item::first);
    sort_stably(items, std::greater{}, &Item::first);
    ASSERT_EQ(items, expected);
  }
}

}  // namespace
}  // namespace tenure
