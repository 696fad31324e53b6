// A library's own workers have no frame of the program. They work for the call that last woke them.
#pragma once

#include <optional>

#include "base/stack.hpp"

namespace tenure::agent {

void start_following_wakers();

// For a sample on a thread with no managed frames: a kHandOver frame and then that call, if it is known. A library is
// followed only once its workers have been sampled a few times. Safe inside malloc.
std::optional<StackId> waker_of_this_thread(StackTable& table);

}  // namespace tenure::agent
