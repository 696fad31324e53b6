// Plain host blocks, for tenure_malloc: small ones from thread caches and slabs, and the rest from the host's pool.
// Callers try `take_cached` and `keep_cached` first.
#pragma once

#include "pool/arenas.hpp"
#include "pool/thread_cache.hpp"

namespace tenure::pool {

// A process has one for tenure_malloc, and one without a gate for buffers and engines. Thread-safe.
class Malloc {
 public:
  Malloc(Arenas& arenas, const Options& options, Owner owner = Owner::kMalloc);

  void set_gate(Gate& gate) { credit_.set_gate(gate); }

  // Throws backend::Error, or the gate's refusal.
  void* allocate(size_t bytes) {
    if (bytes <= kLargestSmall || !prepays()) return allocate_slowly(bytes);
    const Address address = arenas_.for_size(bytes).allocate_prepaid(bytes, owner_, kMallocPayer, 0);
    return address ? backend::to_pointer(address) : allocate_slowly(bytes);
  }

  // Null if the slabs have no memory. Without a gate it does not throw.
  void* allocate_small(size_t bytes) { return slabs_.region().bytes ? caches_.allocate(class_of(bytes)) : nullptr; }
  const SlabRegion& region() const { return slabs_.region(); }

  // Throws backend::Error for what is not a live block of this allocator.
  void free(void* block) {
    const Address address = backend::to_address(block);
    if (address - slabs_.region().base < slabs_.region().bytes) return caches_.free(address);
    Pool& arena = arenas_.holding(address);
    const Freed freed = prepays() ? arena.free_paid(address, owner_) : Freed{};
    const uint64_t bytes = freed.payer ? freed.bytes : arena.free(address, owner_);
    if (bytes && prepays()) credit_.earn(bytes);
  }

  // Refunds all that is charged to the gate and not in a caller's hands.
  void settle();

  // As for a pool. They cover the small blocks only, since the pool has its own.
  uint64_t trim();
  bool sweep();
  Usage usage() const;

  void before_fork();
  void after_fork(bool in_child);

 private:
  // Only the allocator that has a gate needs a balance in the pool.
  bool prepays() const { return owner_ == Owner::kMalloc; }
  void* allocate_slowly(size_t bytes);
  void refund();

  Arenas& arenas_;
  const Owner owner_;
  Payer payer_{.id = kMallocPayer, .keeps_credit = true};
  alignas(64) Credit credit_;
  alignas(64) Slabs slabs_;
  ThreadCaches caches_;
};

}  // namespace tenure::pool
