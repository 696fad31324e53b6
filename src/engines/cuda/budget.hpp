// `tenure run --budget` for a device or pinned memory. Engines keep their own caches there, so it limits what they
// take from the driver.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "engines/driver_calls.hpp"
#include "record/containment.hpp"

namespace tenure::engines::cuda {

// Nothing if the space has none. Use it inside `observe`.
std::optional<Budget> budget_of(const std::string& space);

// Keeps room in the budget while the driver is asked. Let it end only after the block is in the ledger.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  ~Reservation() { cancel(); }

  // Call it once, inside `observe`. A refusal is recorded.
  void make(const record::Type& call, const std::string& space, uint64_t bytes);
  bool was_refused() const { return refused_; }

 private:
  struct Attempt;

  Attempt attempt(uint32_t space, const std::string& name, uint64_t bytes);
  void cancel();

  std::atomic<uint64_t>* total_ = nullptr;
  uint64_t bytes_ = 0;
  bool refused_ = false;
};

}  // namespace tenure::engines::cuda
