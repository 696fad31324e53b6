// Pool blocks for an engine, charged to a scope. All of it is thread-safe.
#pragma once

#include <map>

#include "buffer/spaces.hpp"
#include "heap/device_blocks.hpp"
#include "heap/reporting.hpp"
#include "pool/engine_blocks.hpp"

namespace tenure::heap {

using lifetime::Handle;
using lifetime::Space;

// Whether a budget refused. After any other failure, an engine can be served as it would be without the pool.
bool is_over_budget(const std::exception& error) noexcept;

// One engine's blocks in one scope. To the scope they are one object for each space, which they hold: closing the scope
// frees none of them. Blocks that are taken after that count against the process scope.
class Heap {
 public:
  static constexpr size_t kRetiredBeforeReuse = 256;

  // Never destroyed, since an engine may call it at any time. `type` is one of record/adapter_types.hpp.
  // Once its scope is destroyed it retires, and it is given to a new scope of the same type if it then goes unused
  // while kRetiredBeforeReuse others retire. So whatever is kept for each heap's address stays bounded.
  static Heap& of(const char* type, Handle scope);

  // A heap is not given to another scope while it has a pin. See NamedHeap.
  void pin() noexcept { ++pins_; }
  void unpin() noexcept { --pins_; }

  // Makes the host's object now, so that a scope that cannot have it is refused at once.
  void open();

  // A short-lived host block, if one is at hand and already paid for. Otherwise null.
  void* try_allocate(uint64_t bytes) noexcept {
    recorder_.wake();
    const auto key = static_cast<uint64_t>(host_object_.load(std::memory_order_relaxed));
    return blocks_.allocate_prepaid(bytes, host_payer_.load(std::memory_order_relaxed), key);
  }

  // Throws a Failure, after the registry has tried to make room, or std::bad_alloc if not even that could be made.
  void* allocate(Space space, uint64_t bytes, bool long_lived = false, std::optional<backend::Stream> stream = {}) {
    if (space != Space::kHost) return allocate_slowly(space, bytes, long_lived, stream ? &*stream : nullptr);
    void* block = long_lived ? nullptr : try_allocate(bytes);
    return block ? block : allocate_slowly(space, bytes, long_lived, nullptr);
  }
  // Refuses as `allocate` would if the host's budgets have no room for `bytes`, and takes nothing.
  void admit(uint64_t bytes);

  // Both are false for a block that no heap gave out. `stream` is the one that a device's block was taken on.
  static bool free(void* block, void* stream = nullptr) noexcept {
    pool::EngineBlocks* blocks = host_blocks.load(std::memory_order_acquire);
    if (!blocks) return false;
    const pool::Freed freed = blocks->free(block);
    if (!freed.payer) [[unlikely]]
      return free_device_block(block, stream);
    if (freed.bytes) [[unlikely]]
      static_cast<Account*>(freed.payer)->repay(freed.bytes);
    return true;
  }
  static bool record_stream(void* block, void* stream) { return record_device_stream(block, stream); }

 private:
  class Directory;

  Heap(const char* type, Handle scope);

  // heap.cpp
  void* allocate_slowly(Space space, uint64_t bytes, bool long_lived, const backend::Stream* stream);
  Account& draw(Space space, uint64_t bytes);
  template <class Take>
  void charged(Space space, uint64_t bytes, Take take);

  // directory.cpp
  Handle object_for(Space space);
  Handle open_object(Space space);
  void forget_objects();

  static inline constinit std::atomic<pool::EngineBlocks*> host_blocks{nullptr};  // null until there is a heap

  // The two may be read from different accounts. The pool then finds no balance for them.
  std::atomic<Handle> host_object_{Handle::kNull};
  std::atomic<pool::PayerId> host_payer_{pool::kNoPayer};
  std::atomic<uint32_t> pins_{0};
  pool::EngineBlocks& blocks_;
  record::Recorder& recorder_;
  const char* const type_;
  std::atomic<Handle> scope_;
  std::map<Space, Handle> other_objects_;  // under `tables_mutex`, as is every change of an object or the scope
};

// The heap that an engine's next block would come from. It keeps a pin on it, and is never destroyed with one.
class NamedHeap {
 public:
  // Null at first.
  Heap* get() const noexcept { return heap_.load(std::memory_order_acquire); }
  void set(Heap* heap) noexcept {
    if (heap) heap->pin();
    if (Heap* earlier = heap_.exchange(heap)) earlier->unpin();
  }

 private:
  std::atomic<Heap*> heap_ = nullptr;
};

}  // namespace tenure::heap
