// A lock for work that takes nanoseconds. Unlocking is a plain store, which halves a mutex's cost. Nobody is woken
// in return, so a waiter spins for a moment and then naps.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "base/cpu.hpp"

namespace tenure::pool {

class BriefLock {
 public:
  static constexpr std::chrono::microseconds kNap{50};

  bool try_lock() { return !locked_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) [[unlikely]]
      wait();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  static constexpr int kLongestSpin = 256;

  [[gnu::noinline]] void wait() {
    for (int spins = 1; locked_.load(std::memory_order_relaxed) || !try_lock();) {
      if (spins > kLongestSpin) {
        std::this_thread::sleep_for(kNap);
        continue;
      }
      for (int spin = 0; spin < spins; ++spin) cpu::relax();
      spins *= 2;
    }
  }

  std::atomic<bool> locked_{false};
};

}  // namespace tenure::pool
