// Tells from its code whether a function has an argument. If it has none, the register holds whatever was last in it,
// which after a release is often the released object.
#pragma once

namespace tenure::hook {

// Among pointers and integers.
enum class Argument { kFirst, kSecond };

// Whether some path through the function reads the argument's register before it is written. False where in doubt.
bool surely_reads(const void* function, Argument argument) noexcept;

}  // namespace tenure::hook
