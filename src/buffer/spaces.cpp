#include "buffer/spaces.hpp"

#include <pthread.h>

#include <array>
#include <cstring>

#include "backend/transfer.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "buffer/lock.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/wording.hpp"
#include "pool/malloc.hpp"
#include "pool/misuse.hpp"
#include "pool/pools.hpp"

namespace tenure::buffer {
namespace {

constexpr uint64_t kHugePage = 2 * kMiB;
// From here on, untouched zeros are worth the page faults of the bytes that are used.
constexpr uint64_t kLazyZeroBytes = 32 * kMiB;

constinit std::atomic<pool::Pool*> pools[lifetime::kSpaceCount] = {};

void give_to_arena(Address block) noexcept {
  try {
    pool::host_arenas().holding(block).free(block);
  } catch (const std::exception& error) {
    pool::complain(error.what());
  }
}

void zero_host(Address block, uint64_t bytes) {
  const Address first = backend::round_up(block, kHugePage);
  const Address last = backend::round_down(block + bytes, kHugePage);
  if (bytes >= kLazyZeroBytes && system::discard_pages(backend::to_pointer(first), last - first)) {
    std::memset(backend::to_pointer(last), 0, block + bytes - last);
    bytes = first - block;
  }
  std::memset(backend::to_pointer(block), 0, bytes);
}

// Null or zero when the pool has no room, which the registry answers by making some.
template <class Take>
auto unless_exhausted(Take take) -> decltype(take()) {
  try {
    return take();
  } catch (const backend::Error& error) {
    if (error.fault != backend::Fault::kOutOfMemory) throw;
    return {};
  }
}

class PoolAllocator : public lifetime::Allocator {
 public:
  void* allocate(uint64_t bytes, uint64_t alignment, uint32_t flags) override {
    return backend::to_pointer(take_block(space, bytes, alignment, flags));
  }
  void deallocate(void* block, uint64_t) noexcept override { give_block(space, backend::to_address(block)); }
  void trim() noexcept override {
    try {
      pool::trim(to_backend(space));
    } catch (const std::exception&) {
    }
  }
  uint64_t cached_bytes() const noexcept override {
    if (space == Space::kHost) return pool::host_arenas().usage().cached_bytes();
    return pool::pool_for(to_backend(space)).usage().cached_bytes();
  }
  std::optional<uint64_t> free_bytes() const noexcept override {
    try {
      // Taking a context only to ask would itself use memory.
      if (on_device(space) && device_of(space).holds_context()) return device_of(space).free_bytes();
    } catch (const std::exception&) {
    }
    return std::nullopt;
  }

  Space space = Space::kHost;
};

// Small buffers come from the thread's own cache, so that threads in different scopes share no lock.
class HostAllocator final : public PoolAllocator {
 public:
  void* allocate(uint64_t bytes, uint64_t alignment, uint32_t flags) override {
    if (bytes > pool::kLargestSmall || alignment > pool::kGrainBytes || (flags & TENURE_LONG_LIVED)) {
      return PoolAllocator::allocate(bytes, alignment, flags);
    }
    void* block = pool::take_cached(bytes, pool::Owner::kBuffer);
    if (!block) block = unless_exhausted([&] { return pool::buffer_malloc().allocate(bytes); });
    return block && (flags & TENURE_ZEROED) ? std::memset(block, 0, bytes) : block;
  }
  void deallocate(void* block, uint64_t bytes) noexcept override {
    if (bytes > pool::kLargestSmall) return give_to_arena(backend::to_address(block));
    if (!pool::keep_cached(block, pool::Owner::kBuffer)) give_block(Space::kHost, backend::to_address(block));
  }
};

[[gnu::noinline]] pool::Pool& open_pool(Space space) {
  static auto& others = *[] {
    auto* made = new std::array<PoolAllocator, lifetime::kSpaceCount>;
    for (size_t index = 0; index < made->size(); ++index) (*made)[index].space = static_cast<Space>(index);
    return made;
  }();
  pool::Pool& opened = pool::pool_for(to_backend(space));
  pools[index_of(space)] = &opened;
  lifetime::set_allocator(space, space == Space::kHost ? lifetime::immortal<HostAllocator>() : others[index_of(space)]);
  return opened;
}

pool::Pool& pool_of(Space space) {
  pool::Pool* known = pools[index_of(space)].load(std::memory_order_acquire);
  return known ? *known : open_pool(space);
}

}  // namespace

void use_pools() {
  pthread_atfork(nullptr, nullptr, Lock::note_fork_in_child);
  open_pool(Space::kHost);
  lifetime::set_allocator_provider([](Space space) -> lifetime::Allocator& {
    open_pool(space);
    return lifetime::allocator_for(space);
  });
}

backend::CudaDevice& device_of(Space space) {
  if (!on_device(space)) fail(TENURE_INVALID_ARGUMENT, strf("this call needs a CUDA device, not {}", name_of(space)));
  return backend::CudaDevice::get(to_backend(space).device);
}

Address take_block(Space space, uint64_t bytes, uint64_t alignment, uint32_t flags,
                   std::optional<backend::Stream> stream) {
  pool::Pool& pool = pool_of(space);
  if (!on_device(space)) stream.reset();
  const pool::Request request{.bytes = bytes,
                              .long_lived = (flags & TENURE_LONG_LIVED) != 0,
                              .alignment = alignment > pool.traits().alignment ? alignment : 0,
                              .stream = stream};
  const Address block = unless_exhausted(
      [&] { return space == Space::kHost ? pool::host_arenas().allocate(request) : pool.allocate(request); });
  if (!block || !(flags & TENURE_ZEROED)) return block;
  if (space == Space::kHost) {
    zero_host(block, bytes);
    return block;
  }
  try {
    backend::fill({to_backend(space), block}, bytes, 0, stream);
  } catch (...) {
    give_block(space, block, stream);
    throw;
  }
  return block;
}

void give_block(Space space, Address block, std::optional<backend::Stream> stream) noexcept {
  try {
    pool::Pool& pool = space == Space::kHost ? pool::host_arenas().holding(block) : pool_of(space);
    if (stream) {
      try {
        pool.free(block, pool::Owner::kBuffer, {&*stream, 1});
        return;
      } catch (const backend::Error&) {
        stream->synchronize();  // there was no event to be had
      }
    }
    if (space == Space::kHost) return pool::buffer_malloc().free(backend::to_pointer(block));
    pool.free(block);
  } catch (const std::exception& error) {
    pool::complain(error.what());
  }
}

std::string label_of(Handle object) { return lifetime::label(lifetime::describe(object).entries[0]); }

}  // namespace tenure::buffer
