// Each thread's own stock of small blocks, which it reaches with no lock and no atomic read-modify-write.
//
// Another thread can still empty it. The owner sets `busy` and then reads `claimed`; the other sets `claimed` and
// then reads `busy`. That needs a fence on both sides, and the other side makes both, with membarrier.
#pragma once

#include "pool/credit.hpp"
#include "pool/slabs.hpp"

namespace tenure::pool {

struct alignas(64) ThreadCache {
  static constexpr uint8_t kCapacity = 128;

  // False if the cache is claimed; otherwise the owner may use it until `leave`.
  bool enter() {
    busy.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!claimed.load(std::memory_order_acquire)) [[likely]]
      return true;
    leave();
    return false;
  }
  void leave() { busy.store(false, std::memory_order_release); }

  // For the owner, if it marks its live blocks in a way of its own.
  // Each is false if the cache is claimed, or has no such block or no room for it.
  bool pop(SizeClass size_class, Grain& grain) {
    if (!enter()) [[unlikely]]
      return false;
    const size_t count = counts[size_class].load(std::memory_order_relaxed);
    if (count != 0) [[likely]] {
      grain = blocks[size_class][count - 1];
      counts[size_class].store(static_cast<uint8_t>(count - 1), std::memory_order_relaxed);
    }
    leave();
    return count != 0;
  }
  bool push(SizeClass size_class, Grain grain) {
    if (!enter()) [[unlikely]]
      return false;
    const size_t count = counts[size_class].load(std::memory_order_relaxed);
    if (count != kCapacity) [[likely]] {
      blocks[size_class][count] = grain;
      counts[size_class].store(static_cast<uint8_t>(count + 1), std::memory_order_relaxed);
    }
    leave();
    return count != kCapacity;
  }

  SlabRegion region;
  std::atomic<bool> busy{false};
  std::atomic<bool> claimed{true};
  std::atomic<uint8_t> counts[kClassCount] = {};  // others read them for their figures
  bool emptied = true;                            // since it was claimed; under the registry's lock
  Grain blocks[kClassCount][kCapacity] = {};
};

// tenure_malloc has its own, since its budget counts what they hold. Engines use the buffers'.
constexpr size_t cache_index(Owner owner) { return owner == Owner::kBuffer; }

// Never null. A library that is loaded late has room for only a few words that are initial-exec.
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern constinit thread_local ThreadCache* thread_caches[2];

// Null if the thread has none at hand.
inline void* take_cached(size_t bytes, Owner owner = Owner::kMalloc) noexcept {
  ThreadCache& cache = *thread_caches[cache_index(owner)];
  if (bytes > kLargestSmall || !cache.enter()) return nullptr;
  const SizeClass size_class = class_of(bytes);
  const size_t count = cache.counts[size_class].load(std::memory_order_relaxed);
  if (count == 0) [[unlikely]] {
    cache.leave();
    return nullptr;
  }
  const Grain grain = cache.blocks[size_class][count - 1];
  cache.counts[size_class].store(static_cast<uint8_t>(count - 1), std::memory_order_relaxed);
  cache.leave();
  cache.region.live[grain].store(size_class, std::memory_order_relaxed);
  return backend::to_pointer(cache.region.base + grain * kGrainBytes);
}

// False, with nothing changed, unless it is a live small block and the thread has room for it.
inline bool keep_cached(void* block, Owner owner = Owner::kMalloc) noexcept {
  ThreadCache& cache = *thread_caches[cache_index(owner)];
  // Rotating turns a misaligned offset into one that is too large.
  const uint64_t grain = std::rotr(backend::to_address(block) - cache.region.base, std::countr_zero(kGrainBytes));
  if (grain >= cache.region.bytes / kGrainBytes) return false;
  std::atomic<SizeClass>& live = cache.region.live[grain];
  const SizeClass size_class = live.load(std::memory_order_relaxed);
  if (size_class == 0 || !cache.enter()) [[unlikely]]
    return false;
  const size_t count = cache.counts[size_class].load(std::memory_order_relaxed);
  if (count == ThreadCache::kCapacity) [[unlikely]] {
    cache.leave();
    return false;
  }
  live.store(0, std::memory_order_relaxed);
  cache.blocks[size_class][count] = static_cast<Grain>(grain);
  cache.counts[size_class].store(static_cast<uint8_t>(count + 1), std::memory_order_relaxed);
  cache.leave();
  return true;
}

// The slow side of the two calls above, and the registry of caches. A process has one for each `cache_index`.
// Thread-safe.
class ThreadCaches {
 public:
  ThreadCaches(Owner owner, Slabs& slabs, Credit& credit, std::function<void()> wake_sweeper);

  // Null if the slabs have no memory. It passes on the gate's refusal.
  void* allocate(SizeClass size_class);
  // `address` is in the slabs' region.
  void free(Address address);

  // Gives the blocks of every thread back to the slabs. False if some thread was in the middle of a call.
  bool empty_all();
  // The slabs', with what the caches have counted as free.
  Usage usage() const;

  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

 private:
  ThreadCache*& own_cache() const { return thread_caches[index_]; }
  ThreadCache* enter_own_cache() noexcept;
  ThreadCache* add_cache() noexcept;
  void end_thread();
  void give(SizeClass size_class, std::span<const Grain> blocks);
  void empty(ThreadCache& cache);

  const size_t index_;
  Slabs& slabs_;
  Credit& credit_;
  const std::function<void()> wake_sweeper_;
  std::optional<pthread_key_t> key_;
  mutable std::mutex mutex_;
  std::vector<ThreadCache*> caches_;
};

}  // namespace tenure::pool
