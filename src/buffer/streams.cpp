#include "buffer/streams.hpp"

#include "base/text.hpp"
#include "buffer/keep_alive.hpp"
#include "buffer/pending.hpp"

namespace tenure::buffer {
namespace {

constinit std::atomic<uint64_t> queues_made{0};

struct StreamObject final : lifetime::Payload {
  explicit StreamObject(QueuePtr named) : queue(std::move(named)) {}
  QueuePtr queue;
};

QueuePtr required_queue(Handle stream) {
  const KeepAlive alive(stream);
  const auto* object = alive.as<StreamObject>();
  if (!object) fail(TENURE_WRONG_KIND, label_of(stream) + " is not a stream");
  object->queue->refuse_if_captured();
  return object->queue;
}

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

QueuePtr queue_of(Handle stream) { return stream == Handle::kNull ? nullptr : required_queue(stream); }

QueuePtr home_queue(Handle stream, Space space) {
  QueuePtr queue = queue_of(stream);
  if (!queue || !on_device(space) || queue->stream().device == &device_of(space)) return queue;
  fail(TENURE_INVALID_ARGUMENT,
       strf("the stream belongs to {}, but the memory to {}", queue->stream().device->space().name(), name_of(space)));
}

Handle create_stream(Handle owner, Space device, std::optional<void*> foreign, StackId site) {
  backend::CudaDevice& gpu = device_of(device);
  QueuePtr queue = foreign ? std::make_shared<Queue>(gpu, *foreign) : std::make_shared<Queue>(gpu);
  const ObjectSpec spec{
      .owner = owner, .space = device, .site = site, .type = "stream", .address = queue->stream().handle};
  return lifetime::create(spec, std::make_unique<StreamObject>(std::move(queue)));
}

void synchronize(Handle stream) {
  required_queue(stream)->stream().synchronize();
  finish_done_work();
}

void wait_for_stream(Handle stream, Handle earlier) {
  required_queue(stream)->stream().wait_for(*required_queue(earlier)->mark());
}

}  // namespace tenure::buffer
