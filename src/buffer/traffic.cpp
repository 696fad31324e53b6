#include "buffer/traffic.hpp"

#include "buffer/pending.hpp"

namespace tenure::buffer {
namespace {

struct Meter {
  std::atomic<uint64_t> copies{0}, bytes{0}, timed_bytes{0}, nanoseconds{0};
};
constinit Meter meters[TENURE_MAX_DEVICES][TENURE_TO_PEER + 1];

// A copy between two devices counts on both.
template <class Count>
void each_meter(backend::Space target, backend::Space source, Count count) {
  if (target == source) return count(meters[target.device][TENURE_WITHIN_DEVICE]);
  if (target.on_device()) count(meters[target.device][source.on_device() ? TENURE_FROM_PEER : TENURE_TO_DEVICE]);
  if (source.on_device()) count(meters[source.device][target.on_device() ? TENURE_TO_PEER : TENURE_TO_HOST]);
}

}  // namespace

Mark transfer(backend::Location target, backend::Location source, uint64_t bytes, const Queue* queue) {
  if (bytes == 0 || (!target.space.on_device() && !source.space.on_device())) {
    backend::copy(target, source, bytes, stream_of(queue));
    return nullptr;
  }
  const backend::Stream stream = queue ? queue->stream()
                                       : backend::Stream::default_of(backend::CudaDevice::get(
                                             (target.space.on_device() ? target : source).space.device));
  const Mark start = std::make_shared<backend::Event>(stream, true);
  backend::copy(target, source, bytes, stream);
  each_meter(target.space, source.space, [&](Meter& meter) {
    ++meter.copies;
    meter.bytes += bytes;
  });
  try {
    Mark end = std::make_shared<backend::Event>(stream, true);
    const auto note_time = [start, end, bytes, to = target.space, from = source.space] {
      try {
        const auto taken = static_cast<uint64_t>(std::chrono::nanoseconds(end->since(*start)).count());
        each_meter(to, from, [&](Meter& meter) {
          meter.nanoseconds += taken;
          meter.timed_bytes += bytes;
        });
      } catch (const backend::Error&) {  // the device was lost, and the copy stays untimed
      }
    };
    if (queue) {
      note_after(*queue, end, note_time);
      return end;
    }
    end->wait();
    note_time();
  } catch (const std::exception&) {
    // The copy is under way, and nothing else would say when it ends. This throws if the copy itself failed.
    stream.synchronize();
  }
  return nullptr;
}

tenure_traffic traffic_of(Space device, uint32_t direction) {
  if (direction > TENURE_TO_PEER) fail(TENURE_INVALID_ARGUMENT, "the direction is none of those in tenure/buffer.h");
  const Meter& meter = meters[device_of(device).space().device][direction];
  finish_done_work();
  tenure_traffic traffic{.copies = meter.copies, .bytes = meter.bytes, .nanoseconds = meter.nanoseconds};
  if (traffic.nanoseconds) {
    const double seconds = static_cast<double>(traffic.nanoseconds) / 1e9;
    traffic.bytes_per_second = static_cast<uint64_t>(static_cast<double>(meter.timed_bytes) / seconds);
  }
  return traffic;
}

}  // namespace tenure::buffer
