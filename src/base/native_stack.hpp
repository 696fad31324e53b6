#pragma once

#include "base/stack.hpp"

namespace tenure {

// Loads libunwind, where it is installed, which makes later captures about four times as fast.
// It calls dlopen, so it must not be called from inside malloc.
void load_fast_unwinder();

// The calling thread's native stack, as addresses in modules. tenure's own frames are included; reports skip them.
StackId capture_native_stack(StackTable& table);

}  // namespace tenure
