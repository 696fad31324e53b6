#include "buffer/pooled.hpp"

#include "buffer/storage.hpp"

namespace tenure::buffer {
namespace {

// An object is charged in one space, so the host side has an object of its own: a part that the mirror retains.
Handle create_mirror(ObjectSpec spec, Storage::Spec storage) {
  const Handle account =
      lifetime::create({.owner = spec.owner,
                        .space = storage.flags & TENURE_PINNED_MIRROR ? Space::kPinned : Space::kHost,
                        .site = spec.site,
                        .name = spec.name,
                        .type = "mirror's host side",
                        .derived = spec.derived},
                       std::make_unique<lifetime::Payload>());
  Handle mirror = Handle::kNull;
  try {
    spec.base = storage.host_account = account;
    mirror = lifetime::create(spec, std::make_unique<Storage>(std::move(storage)));
    lifetime::move(account, mirror);
    return mirror;
  } catch (...) {
    if (mirror != Handle::kNull) lifetime::close(mirror);
    lifetime::close(account);
    throw;
  }
}

}  // namespace

Handle allocate_from_pool(ObjectSpec spec, uint64_t alignment, uint32_t flags, QueuePtr home) {
  if (!home && !(flags & ~kPlainFlags)) return lifetime::allocate(spec, alignment, flags);

  spec.acquires = true;
  if (flags & ~kPlainFlags) spec.type = flags & TENURE_MIRRORED ? "mirror" : "encoded buffer";
  Storage::Spec storage{spec.space, spec.bytes, alignment, flags, std::move(home)};
  if (flags & TENURE_MIRRORED) return create_mirror(spec, std::move(storage));
  return lifetime::create(spec, std::make_unique<Storage>(std::move(storage)));
}

}  // namespace tenure::buffer
