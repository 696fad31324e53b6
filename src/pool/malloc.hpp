// Plain host blocks, for tenure_malloc: small ones from thread caches and slabs, and the rest from the host's pool.
// Callers try `take_cached` and `keep_cached` first.
#pragma once

#include "pool/thread_cache.hpp"

namespace tenure::pool {

// A process has one for tenure_malloc, and one without a gate for buffers. Thread-safe.
class Malloc {
 public:
  Malloc(Pool& pool, const Options& options, Owner owner = Owner::kMalloc);

  void set_gate(Gate& gate) { credit_.set_gate(gate); }

  // Throws backend::Error, or the gate's refusal.
  void* allocate(size_t bytes) {
    const Address address = bytes > kLargestSmall && prepays() ? pool_.allocate_prepaid(bytes, owner_) : 0;
    return address ? backend::to_pointer(address) : allocate_slowly(bytes);
  }

  // Throws backend::Error for what is not a live block of this allocator.
  void free(void* block) {
    const Address address = backend::to_address(block);
    if (address - slabs_.region().base < slabs_.region().bytes) return caches_.free(address);
    if (!prepays() || !pool_.free_prepaid(address, owner_)) credit_.earn(pool_.free(address, owner_));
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
  // The pool keeps one prepaid balance, which belongs to the allocator that has a gate.
  bool prepays() const { return owner_ == Owner::kMalloc; }
  void* allocate_slowly(size_t bytes);
  void refund();

  Pool& pool_;
  const Owner owner_;
  Credit credit_;
  Slabs slabs_;
  ThreadCaches caches_;
};

}  // namespace tenure::pool
