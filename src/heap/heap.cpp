#include "heap/heap.hpp"

#include "base/system.hpp"
#include "lifetime/exhaustion.hpp"
#include "pool/pools.hpp"

namespace tenure::heap {

using lifetime::Failure;
using lifetime::Shortage;

namespace {

// By the host's pool, when malloc was last trimmed.
alignas(64) constinit std::atomic<uint64_t> held_at_trim{0};

// Loading a model leaves much that is free in malloc, which the engine would have reused and the pool cannot. The steps
// grow with the pool, so that there are few.
void trim_malloc_if_grown(const pool::Pool& host) {
  const uint64_t held = host.usage().held_bytes;
  uint64_t before = held_at_trim;
  if (held > before + std::max(8 * kMiB, before / 8) && held_at_trim.compare_exchange_strong(before, held))
    system::trim_malloc();
}

bool is_exhaustion(const std::exception& error) {
  const auto* refusal = dynamic_cast<const backend::Error*>(&error);
  return refusal ? refusal->fault == backend::Fault::kOutOfMemory
                 : dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
}

}  // namespace

bool is_over_budget(const std::exception& error) noexcept {
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return failure && failure->status == TENURE_OVER_BUDGET;
}

Heap::Heap(const char* type, Handle scope)
    : blocks_(pool::engine_blocks()), recorder_(recorder()), type_(type), scope_(scope) {
  host_blocks = &blocks_;
}

void Heap::open() {
  open_object(Space::kHost);
  held_at_trim = 0;  // a model is about to load
}

Account& Heap::draw(Space space, uint64_t bytes) {
  for (Handle object = object_for(space);; object = open_object(space)) {
    try {
      if (object != Handle::kNull) return Account::draw(object, space, bytes);
    } catch (const Failure& failure) {
      if (failure.status != TENURE_CLOSED) throw;
    }
  }
}

// Charges `bytes`, and then calls `take` with the account. If that throws, the charge is taken back. One recovery
// covers the budget, the system, and our own bookkeeping.
template <class Take>
void Heap::charged(Space space, uint64_t bytes, Take take) {
  bool budget_refused = false;
  const auto attempt = [&] {
    Account* account = nullptr;
    try {
      account = &draw(space, bytes);
      budget_refused = false;
      take(*account);
    } catch (const Shortage&) {
      budget_refused = true;
      throw;
    } catch (const std::exception& error) {
      if (account) account->repay(bytes, /*never_came=*/true);
      if (is_exhaustion(error)) throw Shortage{scope_, space, bytes};
      throw;
    }
  };
  recorder_.wake();
  try {
    return attempt();
  } catch (const Shortage&) {  // only now is a stack worth its cost
  }
  try {
    lifetime::with_recovery(attempt, {.type = type_, .site = locate_refusal()});
  } catch (Failure& refusal) {
    report_refusal(refusal, bytes);
    // The last attempt may have failed in our bookkeeping, before it reached the budget.
    if (budget_refused) refusal.status = TENURE_OVER_BUDGET;
    throw;
  } catch (const std::bad_alloc&) {
    // A text this short needs no memory.
    if (budget_refused) throw Failure(TENURE_OVER_BUDGET, {"over the budget"});
    throw;
  }
}

void* Heap::allocate_slowly(Space space, uint64_t bytes, bool long_lived, const backend::Stream* stream) {
  const pool::Pool& pool = pool::pool_for(buffer::to_backend(space));
  void* block = nullptr;
  charged(space, pool.rounded(std::min(bytes, lifetime::kMaxObjectBytes)), [&](Account& account) {
    if (space != Space::kHost) {
      pool::Request request{.bytes = bytes, .long_lived = long_lived, .owner = pool::Owner::kEngine};
      if (stream) request.stream = *stream;
      block = allocate_device_block(account, space, request);
      return;
    }
    if (host_payer_ != account.id) host_payer_ = account.id;
    block = blocks_.allocate(bytes, long_lived, account);
  });
  if (space == Space::kHost && bytes >= 256 * kKiB) trim_malloc_if_grown(pool);
  return block;
}

void Heap::admit(uint64_t bytes) {
  bytes = std::min(bytes, lifetime::kMaxObjectBytes);
  // A charge that fits would count towards the peak.
  const lifetime::Usage usage = lifetime::usage(lifetime::process_scope(), Space::kHost);
  if (!bytes || usage.live_bytes + bytes <= usage.limit_bytes) return;
  charged(Space::kHost, bytes, [&](const Account& account) { account.repay(bytes); });
}

}  // namespace tenure::heap
