#include "backend/transfer.hpp"

#include <cstring>

#include "base/text.hpp"

namespace tenure::backend {
namespace {

using Call = CudaDevice::Call;

void prepare_host_work(Space target, Space source, const std::optional<Stream>& stream) {
  // A forked child does not inherit pinned pages, so this must throw there.
  if (target == Space::pinned() || source == Space::pinned()) cuda::driver();
  if (stream) stream->synchronize();
}

Stream stream_for(Space target, Space source, const std::optional<Stream>& stream) {
  const Space space = target.on_device() ? target : source;
  if (!stream) return Stream::default_of(CudaDevice::get(space.device));
  const Space owner = stream->device->space();
  if (owner == target || owner == source) return *stream;
  throw Error(Fault::kBadArgument, strf("the stream belongs to {}, but the memory to {}", owner.name(), space.name()));
}

cuda::Result queue_copy(const Call& call, Location target, Location source, uint64_t bytes, cuda::StreamHandle stream) {
  if (!source.space.on_device()) return call->upload(target.address, to_pointer(source.address), bytes, stream);
  if (!target.space.on_device()) return call->download(to_pointer(target.address), source.address, bytes, stream);
  if (target.space != source.space) {
    const CudaDevice::Hold to(CudaDevice::get(target.space.device));
    const CudaDevice::Hold from(CudaDevice::get(source.space.device));
    return call->copy_between(target.address, to.context(), source.address, from.context(), bytes, stream);
  }
  if (target.address < source.address + bytes && source.address < target.address + bytes) {
    throw Error(Fault::kBadArgument, strf("the two ranges of a copy within {} overlap", target.space.name()));
  }
  return call->copy_within(target.address, source.address, bytes, stream);
}

}  // namespace

void fill(Location target, uint64_t bytes, uint8_t value, std::optional<Stream> stream) {
  if (bytes == 0) return;
  if (!target.space.on_device()) {
    prepare_host_work(target.space, target.space, stream);
    std::memset(to_pointer(target.address), value, bytes);
    return;
  }
  const Stream queue = stream_for(target.space, target.space, stream);
  const Call call(*queue.device);
  call.check(call->fill(target.address, value, bytes, queue.handle), "fill memory");
  if (!stream) queue.synchronize();
}

void copy(Location target, Location source, uint64_t bytes, std::optional<Stream> stream) {
  if (bytes == 0) return;
  if (!target.space.on_device() && !source.space.on_device()) {
    prepare_host_work(target.space, source.space, stream);
    std::memmove(to_pointer(target.address), to_pointer(source.address), bytes);
    return;
  }
  const Stream queue = stream_for(target.space, source.space, stream);
  const Call call(*queue.device);
  call.check(queue_copy(call, target, source, bytes, queue.handle), "copy memory");
  if (!stream) queue.synchronize();
}

}  // namespace tenure::backend
