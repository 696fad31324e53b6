// Which thread may be made to call dlopen. It must hold no lock of malloc's or the loader's, and have stack to spare.
// Merely stopping one can cut a write short, so a thread that may be writing is left alone.
#pragma once

#include <functional>

#include "attach/borrowed_thread.hpp"

namespace tenure::attach {

// Calls `use` with the thread that is least disturbed by that. False if none came to a safe point in 5 seconds.
bool with_safe_thread(const Process& process, const RemoteMemory& memory, uintptr_t c_library,
                      const std::function<void(BorrowedThread&)>& use);

}  // namespace tenure::attach
