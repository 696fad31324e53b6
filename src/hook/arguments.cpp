#include "hook/arguments.hpp"

#include <algorithm>
#include <array>

namespace tenure::hook {

bool surely_reads(const void* function, Argument argument) noexcept {
  constexpr int kLongestPath = 100;
  std::array<Code, 16> starts{static_cast<Code>(function)};
  size_t known = 1;
  for (size_t path = 0; path < known; ++path) {
    Code code = starts[path];
    for (int length = 0; code && length < kLongestPath; ++length) {
      const Step result = step(code, argument);
      if (result.reads) return true;
      if (result.branch && known < starts.size() && std::ranges::find(starts, result.branch) == starts.end())
        starts[known++] = result.branch;
      code = result.next;
    }
  }
  return false;
}

}  // namespace tenure::hook
