// Reads the runtime's own record of the calling thread. Its layout is private, so it is measured at start-up.
#pragma once

#include <cstdint>
#include <optional>

namespace tenure::runtimes::dotnet {

// Where managed code called native code.
struct CallSite {
  uintptr_t return_address;
  uintptr_t slot;  // of the return address, on the stack
};

// The start-up hook passes its thread's record to each in turn: from a P/Invoke that suppresses the GC transition, and
// from an ordinary one. False if the record did not change as it does in the runtimes that are known.
void note_cooperative_thread(const void* thread);
bool learn_thread_layout(const void* thread, CallSite site);

// These two need the layout.

// Whether the address is in the module that has the virtual machine, which in a single-file program is the executable.
bool is_in_runtime(uintptr_t address);

// Whether the thread left managed code at `site`, by a P/Invoke that lets the collector run. Only then may it re-enter.
// Not for use inside the loader or a signal handler: it may allocate the runtime's thread-local variables.
bool is_in_ordinary_call(CallSite site);

}  // namespace tenure::runtimes::dotnet
