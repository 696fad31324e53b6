// Streams as objects of the registry.
#pragma once

#include "buffer/queue.hpp"

namespace tenure::buffer {

// Null for the null handle. It refuses a stream that is being captured into a graph.
QueuePtr queue_of(Handle stream);

// The same, for memory in `space` that is to be allocated in its order.
QueuePtr home_queue(Handle stream, Space space);

// Without `foreign`, a new stream.
Handle create_stream(Handle owner, Space device, std::optional<void*> foreign, StackId site);
void synchronize(Handle stream);
void wait_for_stream(Handle stream, Handle earlier);

}  // namespace tenure::buffer
