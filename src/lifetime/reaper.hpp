// A thread for work that may run destructors, on behalf of threads that must not: cleaners and stream callbacks.
#pragma once

#include <atomic>
#include <functional>

namespace tenure::lifetime {

// Tasks start in order. Their exceptions are dropped, and none starts once the process is exiting. If no thread can be
// started, they wait for `drain_reaper`.
void post_to_reaper(std::function<void()> task);

// Runs the waiting tasks on this thread, and waits up to a second for the one that the reaper has begun.
void drain_reaper();

// Set by the layer that keeps leases for streams: ends those whose work is done, after waiting for it if `wait`.
inline constinit std::atomic<void (*)(bool wait)> stream_drainer{nullptr};

void freeze_reaper();
void thaw_reaper(bool in_child);

}  // namespace tenure::lifetime
