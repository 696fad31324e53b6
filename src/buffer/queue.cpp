#include "buffer/queue.hpp"

namespace tenure::buffer {
namespace {

constinit std::atomic<uint64_t> queues_made{0};

}  // namespace

Queue::Queue(backend::CudaDevice& device)
    : context_(device), owned_(std::in_place, device), stream_(owned_->get()), number_(++queues_made) {}

Queue::Queue(backend::CudaDevice& device, void* foreign)
    : context_(device), stream_{&device, static_cast<backend::cuda::StreamHandle>(foreign)}, number_(++queues_made) {
  if (backend::to_address(foreign) == backend::cuda::kPerThreadStream) {
    fail(TENURE_INVALID_ARGUMENT, "the per-thread default stream cannot be wrapped: a handle belongs to no thread");
  }
  stream_.check_context();
}

void Queue::refuse_if_captured() const {
  if (!stream_.identity()) {
    fail(TENURE_BUSY,
         "the stream is being captured into a graph, or is the default stream and would ruin a capture: use a lease "
         "that names no stream, and keep it as long as the graph");
  }
}

}  // namespace tenure::buffer
