// A stream as buffers and leases use it, and points in its work.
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

// The watcher of each lease that names a stream. It is how the leased payload learns which stream that is.
class QueueWatcher : public lifetime::LeaseWatcher {
 public:
  // Null if the lease names no stream.
  static const Queue* queue_in(const lifetime::LeaseRequest& request) {
    return request.watcher ? static_cast<QueueWatcher*>(request.watcher)->queue_.get() : nullptr;
  }

 protected:
  explicit QueueWatcher(QueuePtr queue) : queue_(std::move(queue)) {}

  const QueuePtr queue_;
};

}  // namespace tenure::buffer
