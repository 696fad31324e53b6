// Counts plain blocks against a budget that lives in a higher layer, without calling it for each block.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenure::pool {

// Called outside every lock of the pool, so it may trim, allocate and free.
class Gate {
 public:
  // Refuses by throwing.
  virtual void charge(uint64_t bytes) = 0;
  virtual void refund(uint64_t bytes) noexcept = 0;

 protected:
  ~Gate() = default;
};

// Freed bytes stay charged, and pay for the next blocks, until `settle`. Thread-safe.
class Credit {
 public:
  // Before the first `spend`. Without a gate nothing is refused.
  void set_gate(Gate& gate) { gate_ = &gate; }

  void spend(uint64_t bytes) {
    for (uint64_t balance = balance_.load(std::memory_order_relaxed); balance >= bytes;) {
      if (balance_.compare_exchange_weak(balance, balance - bytes, std::memory_order_relaxed)) return;
    }
    // Asking for the whole amount lets a refusal name the true size.
    settle();
    if (Gate* gate = gate_) gate->charge(bytes);
  }

  void earn(uint64_t bytes) { balance_.fetch_add(bytes, std::memory_order_relaxed); }

  void settle() {
    const uint64_t balance = balance_.exchange(0, std::memory_order_relaxed);
    if (Gate* gate = gate_; gate && balance) gate->refund(balance);
  }

 private:
  std::atomic<uint64_t> balance_{0};
  std::atomic<Gate*> gate_{nullptr};
};

}  // namespace tenure::pool
