// Streams as objects of the registry.
#pragma once

#include <memory>

#include "buffer/spaces.hpp"

namespace tenure::buffer {

// A point in a stream. Null stands for one that has been passed.
using Mark = std::shared_ptr<const backend::Event>;

// The stream behind a handle. It outlives the handle while a lease or a buffer names it.
class Queue {
 public:
  explicit Queue(backend::CudaDevice& device);
  Queue(backend::CudaDevice& device, void* foreign);

  const backend::Stream& stream() const { return stream_; }
  // Never used again, even for the same CUDA stream.
  uint64_t number() const { return number_; }
  // Such a stream's work may run any number of times, so no event can say when it has ended.
  void refuse_if_captured() const;
  Mark mark() const { return std::make_shared<backend::Event>(stream_); }

 private:
  backend::CudaDevice::Hold context_;
  std::optional<backend::OwnedStream> owned_;
  backend::Stream stream_;
  uint64_t number_;
};

using QueuePtr = std::shared_ptr<const Queue>;

inline std::optional<backend::Stream> stream_of(const Queue* queue) {
  return queue ? std::optional(queue->stream()) : std::nullopt;
}

// Null for the null handle. It refuses a stream that is being captured into a graph.
QueuePtr queue_of(Handle stream);

// The same, for memory in `space` that is to be allocated in its order.
QueuePtr home_queue(Handle stream, Space space);

// Without `foreign`, a new stream.
Handle create_stream(Handle owner, Space device, std::optional<void*> foreign, StackId site);
void synchronize(Handle stream);
void wait_for_stream(Handle stream, Handle earlier);

}  // namespace tenure::buffer
