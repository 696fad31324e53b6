// What handles point at. A slot's memory is never freed, so any handle can be looked up safely, with no lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>

#include "lifetime/types.hpp"

namespace tenure::lifetime {

// A handle is a generation (32 bits), a kind (6) and an index (26).
inline constexpr unsigned kIndexBits = 26;
constexpr uint32_t generation_of(Handle handle) { return static_cast<uint32_t>(static_cast<uint64_t>(handle) >> 32); }
constexpr uint32_t kind_of(Handle handle) { return static_cast<uint32_t>(handle) >> kIndexBits; }

struct Slot {
  static constexpr uint32_t kRetired = UINT32_MAX;

  uint32_t current() const { return generation.load(std::memory_order_acquire); }
  Handle handle() const { return static_cast<Handle>(uint64_t{current()} << 32 | id); }

  std::atomic<uint32_t> generation{1};
  uint32_t id = 0;       // the kind and the index
  Slot* next = nullptr;  // among the free, or among those that wait to be destroyed
};

template <class T>
class SlotTable {
 public:
  // Null if the handle is past every slot. The caller has checked its kind.
  T* find(Handle handle) const { return at(static_cast<uint32_t>(handle) & (kCapacity - 1)); }
  T* at(uint32_t index) const {
    return index < size_.load(std::memory_order_acquire) ? chunks_[index / kChunk] + index % kChunk : nullptr;
  }
  uint32_t size() const { return size_; }

  // Returns a list of 1 to `count` slots, and sets `count` to its length.
  Slot* take(uint32_t& count) {
    const std::lock_guard lock(mutex_);
    if (!free_) grow();
    Slot* first = free_;
    Slot* last = first;
    uint32_t taken = 1;
    for (; taken < count && last->next; ++taken) last = last->next;
    free_ = last->next;
    last->next = nullptr;
    count = taken;
    return first;
  }

  void give(Slot& first, Slot& last) {
    const std::lock_guard lock(mutex_);
    last.next = free_;
    free_ = &first;
  }

  std::mutex& mutex() { return mutex_; }

 private:
  static constexpr uint32_t kCapacity = 1U << kIndexBits;
  static constexpr uint32_t kChunk = 256;

  void grow() {
    const uint32_t base = size_;
    if (base == kCapacity) fail(TENURE_OUT_OF_MEMORY, "all 67,108,864 handles of this kind are in use");
    // Not at load: a watched program may be short of address space, and never use the library.
    if (!chunks_) chunks_ = new T*[kCapacity / kChunk];
    T* chunk = new T[kChunk];
    for (uint32_t offset = kChunk; offset-- > 0;) {
      chunk[offset].id = T::kKind << kIndexBits | (base + offset);
      chunk[offset].next = free_;
      free_ = &chunk[offset];
    }
    chunks_[base / kChunk] = chunk;
    size_ = base + kChunk;
  }

  T** chunks_ = nullptr;
  std::atomic<uint32_t> size_{0};
  alignas(64) std::mutex mutex_;
  Slot* free_ = nullptr;
};

template <class T>
constinit inline SlotTable<T> slot_table;

// A scope's own supply of slots, which keeps it away from the table's lock. It grows with the scope's appetite.
template <class T, uint32_t kMaxBatch>
class SlotCache {
 public:
  bool empty() const { return !first_; }

  // The slot that `pop` will remove. Only this step can fail.
  T& peek() {
    if (!first_) [[unlikely]] {
      refill();
    }
    return static_cast<T&>(*first_);
  }
  void pop() {
    first_ = first_->next;
    --count_;
  }

  // Makes the slot's handle stale, and then clears the pointer that shows it to be in use. In the other order a reader
  // could take a stale handle for a forged one.
  template <class Pointer>
  void recycle(T& slot, std::atomic<Pointer>& in_use) {
    const uint32_t generation = slot.current() + 1;
    slot.generation.store(generation, std::memory_order_release);
    in_use.store(nullptr, std::memory_order_release);
    if (generation == Slot::kRetired) return;
    slot.next = first_;
    first_ = &slot;
    if (++count_ > 4 * kMaxBatch) spill(kMaxBatch);
  }

  void clear() {
    if (count_) spill(count_);
    batch_ = 1;
  }

 private:
  [[gnu::noinline]] void refill() {
    uint32_t count = batch_;
    first_ = slot_table<T>.take(count);
    count_ = count;
    batch_ = std::min(batch_ * 2, kMaxBatch);
  }

  [[gnu::noinline]] void spill(uint32_t count) {
    Slot* first = first_;
    Slot* last = first;
    for (uint32_t walked = 1; walked < count; ++walked) last = last->next;
    first_ = last->next;
    count_ -= count;
    slot_table<T>.give(*first, *last);
  }

  Slot* first_ = nullptr;
  uint32_t count_ = 0;
  uint32_t batch_ = 1;
};

}  // namespace tenure::lifetime
