#pragma once

#include <atomic>
#include <cstdint>

namespace tenure::buffer {

// A mutex for objects too many to lock around fork: a child takes it from the parent's thread, which it does not have.
class Lock {
 public:
  void lock() {
    const uint32_t mine = epoch_.load(std::memory_order_relaxed);
    while (holder_.exchange(mine, std::memory_order_acquire) == mine) holder_.wait(mine, std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store(0);
    holder_.notify_one();
  }

  static void note_fork_in_child() { ++epoch_; }

 private:
  static inline constinit std::atomic<uint32_t> epoch_{1};
  std::atomic<uint32_t> holder_{0};
};

}  // namespace tenure::buffer
