#include "pool/malloc.hpp"

#include "backend/host.hpp"

namespace tenure::pool {

Malloc::Malloc(Pool& pool, const Options& options, Owner owner)
    : pool_(pool),
      owner_(owner),
      slabs_(pool.instrumented() ? 0 : backend::affordable_address_space(16 * kGiB), options),
      caches_(owner, slabs_, credit_, options.wake_sweeper) {}

void* Malloc::allocate_slowly(size_t bytes) {
  if (bytes <= kLargestSmall && slabs_.region().bytes) {
    if (void* block = caches_.allocate(class_of(bytes))) return block;
  }
  const uint64_t charged = pool_.rounded(bytes);
  refund();
  credit_.spend(charged);
  try {
    return backend::to_pointer(pool_.allocate({.bytes = bytes, .owner = owner_}));
  } catch (...) {
    credit_.earn(charged);
    settle();
    throw;
  }
}

void Malloc::refund() {
  if (prepays()) credit_.earn(pool_.take_prepaid());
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

Usage Malloc::usage() const {
  Usage all = slabs_.usage();
  const Usage stock = caches_.stock();
  all.used_bytes -= std::min(all.used_bytes, stock.used_bytes);
  all.used_blocks -= std::min(all.used_blocks, stock.used_blocks);
  return all;
}

void Malloc::before_fork() {
  caches_.before_fork();
  slabs_.before_fork();
}

void Malloc::after_fork(bool in_child) {
  slabs_.after_fork(in_child);
  caches_.after_fork(in_child);
}

}  // namespace tenure::pool
