#include "pool/thread_cache.hpp"

#include <pthread.h>

#include "base/system.hpp"

namespace tenure::pool {
namespace {

constexpr size_t kBatch = ThreadCache::kCapacity / 2;
constexpr size_t kRefillBytes = 64 * kKiB;

// Always claimed, so that the fast paths need no test for null.
constinit ThreadCache no_cache;
constinit thread_local bool thread_ended = false;

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadCache* thread_caches[2] = {&no_cache, &no_cache};

ThreadCaches::ThreadCaches(Owner owner, Slabs& slabs, Credit& credit, std::function<void()> wake_sweeper)
    : index_(cache_index(owner)), slabs_(slabs), credit_(credit), wake_sweeper_(std::move(wake_sweeper)) {
  pthread_key_t key{};
  if (pthread_key_create(&key, [](void* self) { static_cast<ThreadCaches*>(self)->end_thread(); }) == 0) key_ = key;
}

ThreadCache* ThreadCaches::add_cache() noexcept {
  if (thread_ended || !key_ || pthread_setspecific(*key_, this) != 0) return nullptr;
  try {
    auto cache = std::make_unique<ThreadCache>();
    cache->region = slabs_.region();
    const std::lock_guard lock(mutex_);
    caches_.push_back(cache.get());
    return own_cache() = cache.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ThreadCaches::end_thread() {
  thread_ended = true;
  if (own_cache() == &no_cache) return;
  const std::unique_ptr<ThreadCache> cache(std::exchange(own_cache(), &no_cache));
  const std::lock_guard lock(mutex_);
  empty(*cache);
  std::erase(caches_, cache.get());
}

// A cache stays claimed until its owner comes back, which is how the sweeper learns that there is traffic again.
ThreadCache* ThreadCaches::enter_own_cache() noexcept {
  ThreadCache* cache = own_cache() == &no_cache ? add_cache() : own_cache();
  while (cache && !cache->enter()) {
    const std::lock_guard lock(mutex_);
    empty(*cache);
    cache->emptied = false;
    cache->claimed = false;
    wake_sweeper_();
  }
  return cache;
}

void* ThreadCaches::allocate(SizeClass size_class) {
  const uint64_t bytes = kClassBytes[size_class];
  ThreadCache* cache = enter_own_cache();
  if (cache) cache->leave();
  size_t wanted = cache ? std::min(kBatch, kRefillBytes / bytes) : 1;
  if (!credit_.try_spend(wanted * bytes)) {
    wanted = 1;
    credit_.spend(bytes);
  }
  Grain blocks[kBatch];
  const size_t count = slabs_.take(size_class, {blocks, wanted});
  if (count < wanted) credit_.earn((wanted - count) * bytes);
  if (count == 0) return nullptr;

  if (cache) {
    enter_own_cache();
    // A callback of the gate may have filled it meanwhile.
    if (cache->counts[size_class].load(std::memory_order_relaxed) == 0) {
      std::reverse_copy(blocks + 1, blocks + count, cache->blocks[size_class]);
      cache->counts[size_class].store(static_cast<uint8_t>(count - 1), std::memory_order_relaxed);
    } else {
      give(size_class, {blocks + 1, count - 1});
    }
    cache->leave();
  }
  slabs_.region().live[blocks[0]].store(size_class, std::memory_order_relaxed);
  return backend::to_pointer(slabs_.region().base + blocks[0] * kGrainBytes);
}

void ThreadCaches::free(Address address) {
  const auto grain = static_cast<Grain>((address - slabs_.region().base) / kGrainBytes);
  std::atomic<SizeClass>& live = slabs_.region().live[grain];
  const SizeClass size_class = live.load(std::memory_order_relaxed);
  if (size_class == 0 || address % kGrainBytes != 0) slabs_.refuse(address);
  live.store(0, std::memory_order_relaxed);

  ThreadCache* cache = enter_own_cache();
  if (!cache) {
    give(size_class, {&grain, 1});
    return wake_sweeper_();
  }
  Grain* blocks = cache->blocks[size_class];
  size_t count = cache->counts[size_class].load(std::memory_order_relaxed);
  if (count == ThreadCache::kCapacity) {
    give(size_class, {blocks, kBatch});
    count = static_cast<size_t>(std::copy(blocks + kBatch, blocks + count, blocks) - blocks);
  }
  blocks[count] = grain;
  cache->counts[size_class].store(static_cast<uint8_t>(count + 1), std::memory_order_relaxed);
  cache->leave();
}

void ThreadCaches::give(SizeClass size_class, std::span<const Grain> blocks) {
  slabs_.give(size_class, blocks);
  credit_.earn(blocks.size() * kClassBytes[size_class]);
}

void ThreadCaches::empty(ThreadCache& cache) {
  for (SizeClass size_class = 1; size_class < SizeClass{kClassCount}; ++size_class) {
    if (const size_t count = cache.counts[size_class].exchange(0)) give(size_class, {cache.blocks[size_class], count});
  }
  cache.emptied = true;
}

bool ThreadCaches::empty_all() {
  const std::lock_guard lock(mutex_);
  bool others = false;
  for (ThreadCache* cache : caches_) {
    cache->claimed = true;
    others |= !cache->emptied && cache != own_cache();
  }
  // Where the system forbids the fence, each thread empties its own cache at its next call.
  const bool fenced = others && system::fence_all_threads();
  bool complete = true;
  for (ThreadCache* cache : caches_) {
    if (cache->emptied || (!fenced && cache != own_cache())) continue;
    if (cache->busy.load(std::memory_order_acquire)) {
      complete = false;
    } else {
      empty(*cache);
    }
  }
  return complete;
}

Usage ThreadCaches::usage() const {
  // Under the lock, or what the sweeper takes from a cache in between would count as used.
  const std::lock_guard lock(mutex_);
  Usage all = slabs_.usage();
  for (const ThreadCache* cache : caches_) {
    for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
      const uint64_t count = cache->counts[size_class].load(std::memory_order_relaxed);
      all.used_blocks -= std::min(all.used_blocks, count);
      all.used_bytes -= std::min(all.used_bytes, count * kClassBytes[size_class]);
    }
  }
  return all;
}

void ThreadCaches::after_fork(bool in_child) {
  // The other threads are gone, and one that was in the middle of a call left a cache that cannot be trusted.
  if (in_child) {
    std::erase_if(caches_, [](const ThreadCache* cache) { return cache->busy.load(); });
    for (ThreadCache* cache : caches_) cache->claimed = true;
  }
  mutex_.unlock();
}

}  // namespace tenure::pool
