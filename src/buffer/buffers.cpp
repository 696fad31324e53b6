#include "buffer/buffers.hpp"

#include "base/text.hpp"
#include "buffer/operand.hpp"
#include "buffer/pending.hpp"
#include "buffer/pooled.hpp"
#include "buffer/workspace.hpp"

namespace tenure::buffer {
namespace {

constexpr uint32_t kAllFlags = kPlainFlags | TENURE_MIRRORED | TENURE_PINNED_MIRROR | TENURE_ENCODED;

class Wrapped final : public Storage {
 public:
  Wrapped(const ObjectSpec& spec, tenure_destructor destructor)
      : Storage({.space = spec.space, .bytes = spec.bytes, .borrowed = true}, backend::to_address(spec.address)),
        address_(spec.address),
        destructor_(destructor) {}

  void destroy() override { lifetime::call_destructor(destructor_, address_, context); }

 private:
  void* address_;
  tenure_destructor destructor_;
};

void check_flags(Space space, uint32_t flags) {
  if (flags & ~kAllFlags) fail(TENURE_INVALID_ARGUMENT, "the buffer's options have an unknown flag");
  if ((flags & TENURE_MIRRORED) && !on_device(space)) {
    fail(TENURE_INVALID_ARGUMENT, strf("a mirror's space must be a CUDA device, not {}", name_of(space)));
  }
  if ((flags & TENURE_PINNED_MIRROR) && !(flags & TENURE_MIRRORED)) {
    fail(TENURE_INVALID_ARGUMENT, "TENURE_PINNED_MIRROR needs TENURE_MIRRORED");
  }
}

[[gnu::noinline]] Handle allocate_special(const ObjectSpec& spec, uint64_t alignment, uint32_t flags, Handle stream) {
  check_flags(spec.space, flags);
  lifetime::check_alignment(alignment);
  QueuePtr home = home_queue(stream, spec.space);
  const Handle piece =
      flags & ~uint32_t{TENURE_ZEROED} ? Handle::kNull : allocate_in_workspace(spec, alignment, flags, home);
  return piece != Handle::kNull ? piece : allocate_from_pool(spec, alignment, flags, std::move(home));
}

}  // namespace

Handle allocate(const ObjectSpec& spec, uint64_t alignment, uint32_t flags, Handle stream) {
  if ((flags & ~kPlainFlags) || stream != Handle::kNull || any_workspace(spec.space)) [[unlikely]] {
    return allocate_special(spec, alignment, flags, stream);
  }
  return lifetime::allocate(spec, alignment, flags);
}

Handle view(ObjectSpec spec, Handle base, uint64_t offset, uint64_t bytes) {
  const Operand over(base);
  over.check_range("view", offset, bytes, over.encoding().bytes);
  if (spec.owner == Handle::kNull) {
    spec.owner = base;
    spec.derived = true;
  }
  if (spec.type.empty()) spec.type = "view";
  spec.bytes = 0;
  spec.space = over.space();
  spec.base = base;
  spec.address = over.storage() ? nullptr : backend::to_pointer(over.address() + offset);
  const uint64_t start = offset + (over.window() ? over.window()->offset : 0);
  return lifetime::create(spec, std::make_unique<Window>(over.storage(), start, bytes));
}

Handle wrap(const ObjectSpec& spec, tenure_destructor destructor, void* context, tenure_executor executor) {
  if (!spec.address && spec.bytes) fail(TENURE_INVALID_ARGUMENT, "the address to wrap is null");
  if (spec.bytes > UINTPTR_MAX - backend::to_address(spec.address)) {
    fail(TENURE_INVALID_ARGUMENT, "the memory to wrap goes past the last address");
  }
  if (on_device(spec.space)) device_of(spec.space).check_usable();
  auto payload = std::make_unique<Wrapped>(spec, destructor);
  payload->context = context;
  payload->executor = executor;
  return lifetime::create(spec, std::move(payload));
}

lifetime::Lease lease(Handle object, uint32_t access, uint32_t side, Handle stream, StackId site, uint64_t flags) {
  if (access > TENURE_OVERWRITE) fail(TENURE_INVALID_ARGUMENT, "the access is not READ, READ_WRITE or OVERWRITE");
  if (side > TENURE_DEVICE_SIDE) fail(TENURE_INVALID_ARGUMENT, "the side is not OWN_SIDE, HOST_SIDE or DEVICE_SIDE");
  if (flags & ~uint64_t{TENURE_AFTER_QUEUED_WORK})
    fail(TENURE_INVALID_ARGUMENT, "the lease's options have an unknown flag");
  const auto variant = static_cast<uint8_t>(side | (access == TENURE_OVERWRITE ? kOverwrites : 0));
  const QueuePtr queue = queue_of(stream);
  const auto [made, watcher] =
      StreamLease::take(object, {.site = site, .writes = access != TENURE_READ, .variant = variant}, queue);
  try {
    if (side != TENURE_OWN_SIDE && (side == TENURE_DEVICE_SIDE) != on_device(made.space)) {
      fail(TENURE_INVALID_ARGUMENT, strf("{} is in {} memory and is no mirror, so it has no {} side", label_of(object),
                                         name_of(made.space), side == TENURE_HOST_SIDE ? "host" : "device"));
    }
    if (flags & TENURE_AFTER_QUEUED_WORK)
      order_after_work_on({backend::to_address(made.address), made.bytes}, queue.get());
    return made;
  } catch (...) {
    if (watcher) watcher->ends_at(nullptr);
    const KeepAlive refused(made);
    throw;
  }
}

tenure_buffer_info inspect(Handle buffer) {
  const Operand subject(buffer);
  uint32_t flags = subject.storage() ? subject.storage()->info_flags() : 0;
  if (subject.window() && subject.window()->is_view()) flags = (flags & ~uint32_t{TENURE_ENCODED}) | TENURE_IS_VIEW;
  const Encoding encoding = subject.encoding();
  return {0,
          static_cast<tenure_space>(subject.space()),
          flags,
          encoding.bytes,
          subject.capacity(),
          encoding.decoded_bytes,
          encoding.tag};
}

void set_encoding(Handle buffer, uint64_t bytes, uint64_t decoded_bytes, uint64_t tag) {
  const Operand subject(buffer);
  Storage* storage = subject.own_storage();
  if (!storage || !storage->encoded()) fail(TENURE_WRONG_KIND, label_of(buffer) + " is not an encoded buffer");
  subject.check_range("encode", 0, bytes, subject.capacity());
  storage->set_encoding({bytes, decoded_bytes, tag});
}

}  // namespace tenure::buffer
