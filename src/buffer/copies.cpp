#include "buffer/copies.hpp"

#include "buffer/operand.hpp"
#include "buffer/traffic.hpp"

namespace tenure::buffer {
namespace {

Use writing(const Operand& target, uint64_t bytes) {
  return {.writes = bytes > 0,
          .replaces = target.window() && target.window()->covered_by(bytes),
          .side = Side::kRatherDevice};
}

Use reading_into(Space target) { return {.side = on_device(target) ? Side::kRatherDevice : Side::kRatherHost}; }

backend::Location callers(const void* data, uint64_t bytes) {
  if (!data && bytes) fail(TENURE_INVALID_ARGUMENT, "the address of the data is null");
  return {backend::Space::host(), backend::to_address(data)};
}

// The end of work that is already queued. Without an event to be had, it waits.
Mark end_of(const Queue& queue) {
  try {
    return queue.mark();
  } catch (const std::exception&) {
    queue.stream().synchronize();
    return nullptr;
  }
}

}  // namespace

void fill(Handle buffer, uint8_t value, const QueuePtr& queue, StackId site) {
  Operand target(buffer, queue, site);
  const uint64_t bytes = target.encoding().bytes;
  const backend::Location location = target.open(writing(target, bytes), 0);
  backend::fill(location, bytes, value, stream_of(queue.get()));
  target.finish(queue && location.space.on_device() ? end_of(*queue) : nullptr);
}

void copy(Handle target, Handle source, std::optional<CopyRange> range, const QueuePtr& queue, StackId site) {
  Operand from(source, queue, site);
  Operand to(target, queue, site);
  const Encoding encoding = from.encoding();
  const auto [target_offset, source_offset, bytes] = range.value_or(CopyRange{0, 0, encoding.bytes});
  from.check_range("read", source_offset, bytes, encoding.bytes);
  to.check_range("write", target_offset, bytes, to.capacity());
  const bool takes_encoding = !range && to.own_storage() && to.own_storage()->encoded();

  const backend::Location origin = from.open(reading_into(to.space()), source_offset);
  Use use = writing(to, bytes);
  use.replaces |= takes_encoding && use.writes;
  if (to.storage() && to.storage() == from.storage()) {
    use = {.writes = bytes > 0, .side = from.opened_host_side() ? Side::kHost : Side::kOwn};
  }
  const backend::Location destination = to.open(use, target_offset);
  const bool in_place = destination.space == origin.space && destination.address == origin.address;
  const Mark end = in_place ? nullptr : transfer(destination, origin, bytes, queue.get());
  from.finish(end);
  to.finish(end);
  if (takes_encoding) to.own_storage()->set_encoding(encoding);
}

void write(Handle buffer, uint64_t offset, const void* data, uint64_t bytes) {
  Operand target(buffer);
  target.check_range("write", offset, bytes, target.capacity());
  const backend::Location source = callers(data, bytes);
  target.finish(transfer(target.open(writing(target, bytes), offset), source, bytes, nullptr));
}

void read(Handle buffer, uint64_t offset, void* data, uint64_t bytes) {
  Operand source(buffer);
  source.check_range("read", offset, bytes, source.encoding().bytes);
  const backend::Location target = callers(data, bytes);
  source.finish(transfer(target, source.open(reading_into(Space::kHost), offset), bytes, nullptr));
}

}  // namespace tenure::buffer
