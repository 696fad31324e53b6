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
  // For bytes that nobody has asked for yet: a refusal frees nothing and reports nothing.
  virtual bool try_charge(uint64_t bytes) = 0;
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
    if (Gate* gate = gate_for(bytes)) gate->charge(bytes);
  }

  bool try_spend(uint64_t bytes) {
    Gate* gate = gate_for(bytes);
    return !gate || gate->try_charge(bytes);
  }

  void earn(uint64_t bytes) { balance_.fetch_add(bytes, std::memory_order_relaxed); }

  void settle() {
    const uint64_t balance = balance_.exchange(0, std::memory_order_relaxed);
    if (Gate* gate = gate_; gate && balance) gate->refund(balance);
  }

 private:
  // Null if the balance has paid. Otherwise the gate is asked for the whole amount, so a refusal names the true size.
  Gate* gate_for(uint64_t bytes) {
    for (uint64_t balance = balance_.load(std::memory_order_relaxed); balance >= bytes;) {
      if (balance_.compare_exchange_weak(balance, balance - bytes, std::memory_order_relaxed)) return nullptr;
    }
    settle();
    return gate_;
  }

  std::atomic<uint64_t> balance_{0};
  std::atomic<Gate*> gate_{nullptr};
};

}  // namespace tenure::pool
