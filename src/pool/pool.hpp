// One caching range allocator, over any backend. docs/contributing/pool.md describes its behaviour.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "backend/stream.hpp"
#include "base/arithmetic.hpp"
#include "pool/block_table.hpp"
#include "pool/lanes.hpp"
#include "pool/payer.hpp"
#include "pool/pool_lock.hpp"
#include "pool/segments.hpp"

namespace tenure::pool {

using backend::Space;
using backend::Stream;

// Who a block was handed to. Nobody else can free it.
enum class Owner : uint8_t { kBuffer, kMalloc, kEngine };

struct Request {
  uint64_t bytes = 0;
  // Such as weights. They get addresses of their own, so they never strand the space between short-lived blocks.
  bool long_lived = false;
  Owner owner = Owner::kBuffer;
  uint64_t alignment = 0;  // a power of two up to 2 MiB, if the backend's own is not enough
  // Promises that the block is first used in this stream's order, so it may be one that the stream's queued work
  // still uses. Without a stream, and in host and pinned memory, nothing uses the block any more.
  std::optional<Stream> stream;
  Payer* payer = nullptr;  // who has paid for it, if it is to go back through `free_paid`
};

struct Usage {
  uint64_t held_bytes = 0;  // taken from the system or the driver
  uint64_t used_bytes = 0;  // handed out, in rounded sizes
  uint64_t used_blocks = 0;
  uint64_t peak_held_bytes = 0;

  // The peaks may not have come at the same time, so theirs is an upper bound.
  void operator+=(const Usage& other) {
    held_bytes += other.held_bytes;
    used_bytes += other.used_bytes;
    used_blocks += other.used_blocks;
    peak_held_bytes += other.peak_held_bytes;
  }

  // Free, or freed and still waiting for a stream or a graph.
  uint64_t cached_bytes() const { return saturating_sub(held_bytes, used_bytes); }
};

struct Options {
  bool checking = false;  // poison freed blocks, keep them from reuse for a while, and check the poison
  // Both run under the pool's lock.
  std::function<void()> wake_sweeper;                     // `sweep` has work again
  std::function<void(const std::string&)> on_corruption;  // the checking mode found a write to a freed block
  // An allocation is about to wait for the lock. It must not throw.
  std::function<void()> on_collision;
};

// Thread-safe. Failures are backend::Error, and change nothing.
class alignas(64) Pool {
 public:
  static constexpr uint8_t kPoison = 0xDD;
  static constexpr uint64_t kQuarantineBytes = 64 * kMiB;

  explicit Pool(std::unique_ptr<backend::Backend> backend, Options options = {}, uint32_t number = 0);

  const backend::Traits& traits() const { return traits_; }
  // Among the arenas.
  uint32_t number() const { return number_; }
  // What a request for `bytes` takes.
  uint64_t rounded(uint64_t bytes) const {
    return backend::round_up(std::clamp<uint64_t>(bytes, 1, RangeHeap::kLargest) + red_zone_, traits_.alignment);
  }
  // Every block must pass through the pool itself, because a tool or the checking mode follows it.
  bool instrumented() const { return red_zone_ != 0 || options_.checking; }

  // Never zero, even for no bytes. The contents are undefined. When the backend is exhausted, it waits for streams,
  // trims and tries once more before it throws Fault::kOutOfMemory.
  Address allocate(const Request& request);
  // The same for a plain host block, but zero unless free memory is at hand.
  Address allocate_if_ready(const Request& request);

  // The block is reused once the work now queued on `streams` is done. If there is just one, that stream may have it
  // sooner. It does not wait, and works on a lost device and in a forked child. Returns the rounded size.
  uint64_t free(Address address, Owner owner = Owner::kBuffer, std::span<const Stream> streams = {});

  // A short-lived host block that the payer's balance pays for. Zero unless both that and free memory are at hand.
  // `bytes` is not zero.
  Address allocate_prepaid(uint64_t bytes, Owner owner, PayerId payer, uint64_t key) noexcept;
  // For a host block that has a payer. Any other address is left alone, and most of those cost no lock.
  Freed free_paid(Address address, Owner owner) noexcept;
  // Returns all of it.
  uint64_t take_balance(PayerId payer) noexcept;

  // The balance's side of `allocate_prepaid`, `allocate` and `free_paid`, for an engine's block from elsewhere.
  // `take` gets it, under the lock, and may return false. Unless `kWaits`, a lock that is taken means false too.
  template <bool kWaits, class Take>
  bool spend(uint64_t bytes, PayerId payer, uint64_t key, Take take) noexcept {
    if (!host_lock_.try_lock()) [[unlikely]] {
      if (!kWaits) return false;
      wait_to_allocate();
    }
    const std::lock_guard lock(host_lock_, std::adopt_lock);
    Balance* balance = balance_with(bytes, payer, key);
    if (!balance || !take()) [[unlikely]]
      return false;
    balance->bytes -= bytes;
    ++balance->requests;
    return true;
  }
  void note_paid(Payer& payer);
  Freed earn(uint64_t bytes, PayerId payer) noexcept {
    if (!host_lock_.try_lock()) [[unlikely]]
      return wait_and_earn(bytes, payer);
    const std::lock_guard lock(host_lock_, std::adopt_lock);
    return balances_[payer].earn(bytes);
  }

  // Adds a stream to those that the block's `free` will name. The stream must exist until then.
  void record_stream(Address address, Owner owner, const Stream& stream);

  // A block that was allocated or freed on a stream during a graph capture is kept, since the graph may run again.
  // Only that stream may have it again, in the same capture, and only if it was allocated there too.
  // Call this when those graphs are gone.
  void release_graph_blocks();

  // Gives back every free page that no stream still needs, and returns how many bytes.
  uint64_t trim();
  // Waits for the work that freed blocks wait for, on one device or on all.
  void wait_for_streams(const backend::CudaDevice* only = nullptr);

  // One tick: gives back what has been free for kIdleTicks. False if further ticks have nothing to do.
  bool sweep();

  Usage usage() const;
  // Of the payers other than tenure_malloc, so far.
  uint64_t paid_requests() const;

  void before_fork();
  void after_fork(bool in_child);

 private:
  struct Waiter {
    BlockId block;
    std::vector<Fence> fences;
  };
  struct Order;
  struct alignas(64) Balance {
    uint64_t bytes = 0;
    uint64_t key = 0;
    Payer* payer = nullptr;  // valid while it has a block here
    uint64_t requests = 0;   // of all the payers that have had this id

    Freed earn(uint64_t freed) {
      if (!payer->keeps_credit) [[unlikely]]
        return {payer, freed};
      bytes += freed;
      return {payer, 0};
    }
  };

  // A plain segment serves short-lived requests down to this fraction of its size.
  static constexpr uint64_t kWidestSplit = 8;

  static ListId list_of(uint32_t lane, bool long_lived) { return 2 * lane + long_lived; }
  // A forked child cannot use or even lock a pool of CUDA's memory.
  bool abandoned() const { return traits_.space != Space::host() && backend::cuda::forked(); }

  void lock_to_allocate() {
    if (!host_lock_.try_lock()) [[unlikely]]
      wait_to_allocate();
  }
  Balance* balance_with(uint64_t bytes, PayerId payer, uint64_t key) {
    return payer < balances_.size() && balances_[payer].key == key && balances_[payer].bytes >= bytes
               ? &balances_[payer]
               : nullptr;
  }

  // pool.cpp
  void wait_to_allocate() noexcept;
  Freed wait_and_earn(uint64_t bytes, PayerId payer) noexcept;
  Freed free_instrumented(BlockTable::Slot& slot) noexcept;
  void open_balance(Payer& payer);
  void prepare(Payer* payer);
  Address allocate_ready(uint64_t bytes, bool long_lived, Owner owner, PayerId payer);
  bool frees_at_once(const Block& block) const;
  Address allocate_slowly(const Request& request);
  Address try_allocate(const Order& order);
  BlockId find_or_add(const Order& order, uint32_t graph_lane);
  BlockId find_in_fitting_segment(ListId list, uint64_t bytes, bool long_lived);
  bool commit(BlockId id);
  Address hand_out(BlockId id, Owner owner, PayerId payer);
  BlockTable::Slot& live_slot(Address address, Owner owner);
  [[noreturn]] void refuse_address(Address address) const;
  [[noreturn]] void refuse_size(uint64_t bytes);
  void make_ready(BlockId id);
  void put_ready(BlockId id);
  void keep_sweeping();

  // deferred.cpp: blocks that are freed, but not yet ready for anyone
  void defer(BlockId id, std::span<const Stream> streams);
  bool stays_in_its_capture(BlockId id, std::span<const Stream> streams) const;
  void poll();
  void retire(BlockId id);
  void shrink_quarantine(uint64_t bytes);

  // release.cpp
  void make_room(const Block& block);
  void release_stranded(uint64_t bytes);
  void release_superseded(ListId list, uint64_t bytes);
  uint64_t release_block(BlockId id, Release which, uint64_t enough);
  uint64_t release_all(std::unique_lock<PoolLock>& lock, Release which);

  // Every segment so far lay between these. They are read without the lock, and so kept apart from it.
  std::atomic<Address> lowest_{UINT64_MAX};
  std::atomic<Address> highest_{0};
  const backend::Traits traits_;
  const Options options_;
  const uint32_t number_;
  const uint64_t red_zone_;  // after each block, for a memory tool to guard
  const bool plain_host_;    // nothing to check or tell on the way in and out

  // What `mutex_` stands for in the host's pool. Paths that only that pool takes use it directly.
  alignas(64) BriefLock host_lock_;
  RangeHeap heap_;
  BlockTable live_;
  Segments segments_;
  uint64_t used_bytes_ = 0;
  uint64_t peak_held_bytes_ = 0;
  uint64_t allowance_ = 0;  // holding more than this, the pool releases stranded pages before it takes new ones
  int ticks_left_ = 0;
  std::vector<Balance> balances_;  // by payer

  mutable PoolLock mutex_{traits_.space == Space::host() ? &host_lock_ : nullptr};
  Lanes lanes_;
  std::vector<Waiter> waiters_;
  std::unordered_map<BlockId, std::vector<Stream>> recorded_streams_;
  std::vector<BlockId> graph_blocks_;
  std::deque<BlockId> quarantine_;
  uint64_t quarantined_bytes_ = 0;
};

}  // namespace tenure::pool
