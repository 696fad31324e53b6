// Tells from its code whether a function has an argument. If it has none, the register holds whatever was last in it,
// which after a release is often the released object.
#pragma once

#include <cstdint>

namespace tenure::hook {

// Among pointers and integers.
enum class Argument { kFirst, kSecond };

// Whether some path through the function reads the argument's register before it is written. False where in doubt.
bool surely_reads(const void* function, Argument argument) noexcept;

using Code = const uint8_t*;

struct Step {
  bool reads = false;
  Code next = nullptr;    // null where the path ends
  Code branch = nullptr;  // a second way on
};

// One instruction; each processor has its own. A call counts as a jump, since the register does not outlast it.
Step step(Code code, Argument argument);

}  // namespace tenure::hook
