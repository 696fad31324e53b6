// Bytes in several memory spaces at once, and how users write them.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "lifetime/types.hpp"

namespace tenure::residency {

using lifetime::Space;

inline constexpr size_t kMostSpaces = 17;

// One figure for each space of a budget, in its order. A difference may be negative.
struct Amounts : std::array<int64_t, kMostSpaces> {
  Amounts() : array{} {}
  explicit Amounts(int64_t host) : array{host} {}

  bool any() const {
    return std::ranges::any_of(*this, [](int64_t bytes) { return bytes > 0; });
  }
};

template <class Combine>
Amounts combine(Amounts left, const Amounts& right, Combine operation) {
  for (size_t at = 0; at < kMostSpaces; ++at) left[at] = operation(left[at], right[at]);
  return left;
}
inline Amounts operator+(const Amounts& left, const Amounts& right) { return combine(left, right, std::plus{}); }
inline Amounts operator-(const Amounts& left, const Amounts& right) { return combine(left, right, std::minus{}); }
inline Amounts& operator+=(Amounts& left, const Amounts& right) { return left = left + right; }
inline Amounts& operator-=(Amounts& left, const Amounts& right) { return left = left - right; }
inline Amounts larger(const Amounts& left, const Amounts& right) { return combine(left, right, std::ranges::max); }
inline Amounts smaller(const Amounts& left, const Amounts& right) { return combine(left, right, std::ranges::min); }

// Small enough that the sum of any number of models stays in range.
inline constexpr int64_t kLargestSize = int64_t{1} << 46;
inline constexpr int64_t kNoLimit = int64_t{1} << 61;

struct Budget {
  std::vector<Space> spaces{Space::kHost};  // the host comes first
  Amounts limit{kNoLimit};

  // Throws InputError if it has no such space.
  size_t index_of(Space space) const;
};

// "2G", "60%" or "host=50%,cuda:0=8G". `capacity` says what a share is of. These throw InputError.
Budget parse_budget(std::string_view text, const std::function<uint64_t(Space)>& capacity);
Amounts parse_guess(std::string_view text, const Budget& budget);

}  // namespace tenure::residency
