#include "backend/stream.hpp"

#include "backend/error.hpp"
#include "base/system.hpp"

namespace tenure::backend {

using Call = CudaDevice::Call;

Stream Stream::default_of(CudaDevice& device) {
  const Stream stream{&device};
  if (stream.identity()) return stream;
  throw Error(Fault::kBusy, "a call without a stream would ruin the graph capture on " + device.space().name() +
                                ": name a stream, or capture on a non-blocking one");
}

void Stream::check_context() const {
  if (!identity()) return;  // asking would ruin the capture
  const CudaDevice::Hold hold(*device);
  const Call call(*device);
  cuda::Context context = nullptr;
  if (call->get_stream_context(handle, &context) != cuda::kSuccess || context == hold.context()) return;
  throw Error(Fault::kBadArgument, "the stream does not belong to the primary context of " + device->space().name());
}

void Stream::synchronize() const {
  const Call call(*device);
  call.check(call->synchronize_stream(handle), "wait for a stream");
}

void Stream::wait_for(const Event& event) const {
  const Call call(*device);
  call.check(call->wait_for_event(handle, event.handle_, 0), "make a stream wait");
}

std::optional<uint64_t> Stream::identity() const {
  const Call call(*device);
  cuda::CaptureStatus status = cuda::kNotCapturing;
  const cuda::Result result = call->get_capture_status(handle, &status);
  if (result == cuda::kDefaultStreamShut) return std::nullopt;
  call.check(result, "use the stream");
  if (status != cuda::kNotCapturing) return std::nullopt;
  // One handle stands for the default stream of each thread. Real handles are even.
  if (!call->get_stream_id) {
    return to_address(handle) == cuda::kPerThreadStream ? 2 * static_cast<uint64_t>(system::thread_id()) + 1
                                                        : to_address(handle);
  }
  unsigned long long id = 0;
  call.check(call->get_stream_id(handle, &id), "use the stream");
  return id;
}

std::optional<uint64_t> Stream::capture() const {
  const Call call(*device);
  cuda::CaptureStatus status = cuda::kNotCapturing;
  uint64_t id = 0;
  const bool is_known =
      call->get_capture && call->get_capture(handle, &status, &id) == cuda::kSuccess && status == cuda::kCapturing;
  return is_known ? std::optional(id) : std::nullopt;
}

OwnedStream::OwnedStream(CudaDevice& device) : hold_(device) {
  const Call call(device);
  call.check(call->create_stream(&handle_, cuda::kNonBlockingStream), "create a stream");
}

OwnedStream::~OwnedStream() {
  call_if_usable(hold_.device(), [&](const Call& call) { call->destroy_stream(handle_); });
}

Event::Event(const Stream& stream, bool timed) : hold_(*stream.device), timed_(timed) {
  const Call call(device());
  handle_ = device().take_event(call, timed);
  const cuda::Result result = call->record_event(handle_, stream.handle);
  if (result != cuda::kSuccess) device().keep_event(handle_, timed);
  call.check(result, "record an event");
}

Event& Event::operator=(Event&& other) noexcept {
  hold_ = std::move(other.hold_);
  std::swap(handle_, other.handle_);
  std::swap(timed_, other.timed_);
  return *this;
}

Event::~Event() {
  if (handle_) device().keep_event(handle_, timed_);
}

bool Event::done() const noexcept {
  bool finished = false;
  call_if_usable(device(), [&](const Call& call) {
    const cuda::Result result = call->query_event(handle_);
    if (result != cuda::kNotReady) call.check(result, "query an event");
    finished = result == cuda::kSuccess;
  });
  // At exit the work may still be running.
  return finished || device().lost() || cuda::forked();
}

void Event::wait() const {
  const Call call(device());
  call.check(call->synchronize_event(handle_), "wait for an event");
}

Duration Event::since(const Event& start) const {
  const Call call(device());
  float milliseconds = 0;
  call.check(call->get_elapsed_time(&milliseconds, start.handle_, handle_), "time its work");
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace tenure::backend
