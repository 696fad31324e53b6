// What waits for a stream's work to end. A thread watches it, and leaves the finishing to the reaper.
#pragma once

#include <functional>

#include "buffer/streams.hpp"

namespace tenure::buffer {

// Ends a released lease on `object` once `mark` is passed.
void finish_lease_after(const Queue& queue, Mark mark, Handle lease, Handle object);
// `note` runs once, under a lock, so it must not call the registry.
void note_after(const Queue& queue, Mark mark, std::function<void()> note);

// Finishes, on this thread, what no longer has to wait. It may run destructors.
void finish_done_work();
// First waits for all of it on one device.
void finish_work_on(const backend::CudaDevice& device);

}  // namespace tenure::buffer
