// What waits for a stream's work to end. A thread watches it, and leaves the finishing to the reaper.
#pragma once

#include <functional>

#include "buffer/queue.hpp"

namespace tenure::buffer {

struct Extent {
  Address start = 0;
  uint64_t bytes = 0;

  bool overlaps(const Extent& other) const { return start < other.start + other.bytes && other.start < start + bytes; }
};

// Ends a released lease on `object` once `mark` is passed.
void finish_lease_after(const Queue& queue, Mark mark, Handle lease, Handle object, Extent memory);
// Makes `queue`, or without one this thread, wait for the work that such leases on `memory` wait for.
void order_after_work_on(Extent memory, const Queue* queue);
// For a released lease whose memory a captured graph may use at any time. It lasts until `finish_graph_leases`.
void keep_lease_for_graphs(Handle lease);
void finish_graph_leases();
// `note` runs once, under a lock, so it must not call the registry.
void note_after(const Queue& queue, Mark mark, std::function<void()> note);

// Finishes, on this thread, what no longer has to wait. It may run destructors.
void finish_done_work();
// First waits for all of it on one device.
void finish_work_on(const backend::CudaDevice& device);

}  // namespace tenure::buffer
