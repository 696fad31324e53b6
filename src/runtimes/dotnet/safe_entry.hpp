// Decides whether a thread that is inside malloc or mmap may enter the runtime, which aborts or hangs if it may not.
#pragma once

#include <span>

#include "runtimes/dotnet/threads.hpp"

namespace tenure::runtimes::dotnet {

// Call it once, outside malloc.
void prepare_safe_entry();

// If it may: the thread's stack, from the return address into managed code outwards. Otherwise empty.
std::span<const uintptr_t> stack_if_safe_to_enter();

}  // namespace tenure::runtimes::dotnet
