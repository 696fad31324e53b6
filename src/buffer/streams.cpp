#include "buffer/streams.hpp"

#include "base/text.hpp"
#include "buffer/keep_alive.hpp"
#include "buffer/pending.hpp"

namespace tenure::buffer {
namespace {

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
