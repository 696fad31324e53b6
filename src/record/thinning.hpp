#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/units.hpp"

namespace tenure::record {

// Passes a smaller copy of a recording to `emit`, piece by piece. Every definition stays, and every kept sample
// reads as before. The samples take about `budget` bytes: a quarter for the newest, which all stay, and the
// rest spread evenly over the run's `duration`.
void thin(int descriptor, uint64_t size, Duration duration, uint64_t budget,
          const std::function<void(std::string_view)>& emit);

}  // namespace tenure::record
