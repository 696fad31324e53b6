#include "pool/malloc.hpp"

#include "backend/host.hpp"

namespace tenure::pool {

Malloc::Malloc(Arenas& arenas, const Options& options, Owner owner)
    : arenas_(arenas),
      owner_(owner),
      slabs_(arenas.main().instrumented() ? 0 : backend::affordable_address_space(16 * kGiB), options),
      caches_(owner, slabs_, credit_, options.wake_sweeper) {}

void* Malloc::allocate_slowly(size_t bytes) {
  if (void* block = bytes <= kLargestSmall ? allocate_small(bytes) : nullptr) return block;
  if (!prepays()) return backend::to_pointer(arenas_.allocate({.bytes = bytes, .owner = owner_}));
  // Taking the other arenas' balances too would send their threads here in turn.
  Pool& arena = arenas_.for_size(bytes);
  const uint64_t charged = arena.rounded(bytes);
  credit_.earn(arena.take_balance(kMallocPayer));
  credit_.settle();
  credit_.spend(charged);
  try {
    return backend::to_pointer(arenas_.allocate({.bytes = bytes, .owner = owner_, .payer = &payer_}));
  } catch (...) {
    credit_.earn(charged);
    settle();
    throw;
  }
}

void Malloc::refund() {
  if (prepays()) credit_.earn(arenas_.take_balance(kMallocPayer));
  credit_.settle();
}

void Malloc::settle() {
  caches_.empty_all();
  refund();
}

uint64_t Malloc::trim() {
  settle();
  return slabs_.trim();
}

bool Malloc::sweep() {
  const bool emptied = caches_.empty_all();
  refund();
  return slabs_.sweep() || !emptied;
}

Usage Malloc::usage() const { return caches_.usage(); }

void Malloc::before_fork() {
  caches_.before_fork();
  slabs_.before_fork();
}

void Malloc::after_fork(bool in_child) {
  slabs_.after_fork(in_child);
  caches_.after_fork(in_child);
}

}  // namespace tenure::pool
