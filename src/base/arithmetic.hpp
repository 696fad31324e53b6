// For sizes and counts.
#pragma once

#include <cstdint>

namespace tenure {

// Zero where the difference would be negative.
constexpr uint64_t saturating_sub(uint64_t whole, uint64_t part) { return whole > part ? whole - part : 0; }

constexpr uint64_t unsigned_or_zero(int64_t number) { return number > 0 ? static_cast<uint64_t>(number) : 0; }

constexpr uint64_t divide_up(uint64_t number, uint64_t divisor) { return (number + divisor - 1) / divisor; }

// The number itself, if it is one.
constexpr uint64_t next_multiple(uint64_t number, uint64_t step) { return divide_up(number, step) * step; }

}  // namespace tenure
