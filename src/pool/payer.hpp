// Who pays for a block. A pool keeps a balance for each payer, under the lock that it takes anyway: what a payer frees
// pays for its next blocks, so a steady loop never reaches the budget that lives in a higher layer.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenure::pool {

// Small, since it indexes each pool's balances. It may be given out again once its payer has no block and no balance.
using PayerId = uint32_t;
inline constexpr PayerId kNoPayer = 0;
inline constexpr PayerId kMallocPayer = 1;
inline constexpr PayerId kFirstFreePayer = 2;

// It must outlive its blocks.
struct Payer {
  const PayerId id;
  std::atomic<uint64_t> key{0};  // tells it from all others that have had its id; set before its first block
  // While this is false, a free adds nothing to the balance. Clear it before taking the balances for good.
  std::atomic<bool> keeps_credit{false};
};

// What became of a block that was given to `Pool::free_paid`.
struct Freed {
  Payer* payer = nullptr;  // null if it was no such block, and nothing has changed
  uint64_t bytes = 0;      // for the caller to refund. If zero, they went to the balance, and `payer` may be gone
};

}  // namespace tenure::pool
