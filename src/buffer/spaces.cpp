#include "buffer/spaces.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <cstring>

#include "backend/transfer.hpp"
#include "base/text.hpp"
#include "buffer/lock.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/wording.hpp"
#include "pool/misuse.hpp"
#include "pool/pools.hpp"

namespace tenure::buffer {
namespace {

constexpr uint64_t kHugePage = 2 * kMiB;
// From here on, untouched zeros are worth the page faults of the bytes that are used.
constexpr uint64_t kLazyZeroBytes = 32 * kMiB;

void zero_host(Address block, uint64_t bytes) {
  const Address first = backend::round_up(block, kHugePage);
  const Address last = backend::round_down(block + bytes, kHugePage);
  if (bytes >= kLazyZeroBytes && madvise(backend::to_pointer(first), last - first, MADV_DONTNEED) == 0) {
    std::memset(backend::to_pointer(last), 0, block + bytes - last);
    bytes = first - block;
  }
  std::memset(backend::to_pointer(block), 0, bytes);
}

class PoolAllocator final : public lifetime::Allocator {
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
  uint64_t cached_bytes() const noexcept override { return pool.load()->usage().cached_bytes(); }

  Space space = Space::kHost;
  std::atomic<pool::Pool*> pool{nullptr};
};

PoolAllocator& allocator_of(Space space) {
  static auto& allocators = *[] {
    auto* made = new std::array<PoolAllocator, lifetime::kSpaceCount>;
    for (size_t index = 0; index < made->size(); ++index) (*made)[index].space = static_cast<Space>(index);
    return made;
  }();
  return allocators[index_of(space)];
}

pool::Pool& pool_of(Space space) {
  PoolAllocator& allocator = allocator_of(space);
  if (pool::Pool* known = allocator.pool.load(std::memory_order_acquire)) return *known;
  allocator.pool = &pool::pool_for(to_backend(space));
  lifetime::set_allocator(space, allocator);
  return *allocator.pool;
}

}  // namespace

void use_pools() {
  pthread_atfork(nullptr, nullptr, Lock::note_fork_in_child);
  pool_of(Space::kHost);
  lifetime::set_allocator_provider([](Space space) -> lifetime::Allocator& {
    pool_of(space);
    return allocator_of(space);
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
  Address block = 0;
  try {
    block = pool.allocate({.bytes = bytes,
                           .long_lived = (flags & TENURE_LONG_LIVED) != 0,
                           .alignment = alignment > pool.traits().alignment ? alignment : 0,
                           .stream = stream});
  } catch (const backend::Error& error) {
    if (error.fault == backend::Fault::kOutOfMemory) return 0;
    throw;
  }
  if (!(flags & TENURE_ZEROED)) return block;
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
    pool::Pool& pool = pool_of(space);
    if (stream) {
      try {
        pool.free(block, pool::Owner::kBuffer, {&*stream, 1});
        return;
      } catch (const backend::Error&) {
        stream->synchronize();  // there was no event to be had
      }
    }
    pool.free(block);
  } catch (const std::exception& error) {
    pool::complain(error.what());
  }
}

std::string label_of(Handle object) { return lifetime::label(lifetime::describe(object).entries[0]); }

}  // namespace tenure::buffer
