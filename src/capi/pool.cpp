// tenure_malloc, tenure_free and tenure_trim.
#include "tenure/pool.h"

#include <cerrno>

#include "base/system.hpp"
#include "base/text.hpp"
#include "capi/boundary.hpp"
#include "capi/pool.hpp"
#include "lifetime/exhaustion.hpp"
#include "lifetime/lifetime.hpp"
#include "pool/malloc.hpp"
#include "pool/misuse.hpp"
#include "pool/pools.hpp"

namespace tenure::capi {
namespace {

using lifetime::Handle;

constexpr std::string_view kType = "tenure_malloc";

// To the budget, all plain blocks are one object of the process scope.
class BudgetGate final : public pool::Gate {
 public:
  void charge(uint64_t bytes) override {
    lifetime::charge_more(open_object(), bytes);
    charged_ += bytes;
  }

  bool try_charge(uint64_t bytes) override {
    try {
      lifetime::charge_once(open_object(), lifetime::Space::kHost, bytes);
    } catch (const lifetime::Shortage&) {
      return false;
    }
    charged_ += bytes;
    return true;
  }

  void refund(uint64_t bytes) noexcept override {
    charged_ -= bytes;
    try {
      lifetime::charge_less(object_, bytes);
    } catch (...) {  // it was closed, which refunded everything
    }
  }

 private:
  // A listing of the process scope shows the object's handle, so the program may have closed it.
  Handle open_object() {
    wake_recorder();
    note_malloc_activity();
    Handle known = object_;
    if (known != Handle::kNull && lifetime::state_of(known) == TENURE_STATE_OPEN) return known;
    const Handle made = lifetime::create({.owner = lifetime::process_scope(), .bytes = charged_, .type = kType},
                                         std::make_unique<lifetime::Payload>());
    if (object_.compare_exchange_strong(known, made)) return made;
    lifetime::close(made);
    return known;
  }

  std::atomic<Handle> object_{Handle::kNull};
  std::atomic<uint64_t> charged_{0};
};

constinit BudgetGate gate;
constinit std::atomic<pool::Malloc*> gated_malloc{nullptr};

[[gnu::cold, gnu::noinline]] pool::Malloc& start_malloc() {
  pool::Malloc& blocks = pool::process_malloc();
  blocks.set_gate(gate);
  gated_malloc = &blocks;
  return blocks;
}

pool::Malloc& started_malloc() {
  pool::Malloc* blocks = gated_malloc.load(std::memory_order_acquire);
  return blocks ? *blocks : start_malloc();
}

// The system refused, so the registry gets its turn to free something, and otherwise writes the report.
[[gnu::cold]] void* allocate_with_recovery(size_t bytes) {
  const auto attempt = [&] {
    try {
      return started_malloc().allocate(bytes);
    } catch (const backend::Error&) {
      throw lifetime::Shortage{lifetime::process_scope(), lifetime::Space::kHost, bytes};
    }
  };
  return lifetime::with_recovery(attempt, {.type = kType});
}

[[gnu::noinline]] void* allocate_uncached(size_t bytes) noexcept {
  try {
    try {
      return started_malloc().allocate(bytes);
    } catch (const backend::Error&) {
      return allocate_with_recovery(bytes);
    }
  } catch (...) {
    report_exception();
    errno = ENOMEM;
    return nullptr;
  }
}

[[gnu::noinline]] void free_uncached(void* block) noexcept {
  if (!block) return;
  guarded([&] {
    try {
      started_malloc().free(block);
    } catch (const backend::Error& error) {
      if (error.fault == backend::Fault::kAlreadyFreed) note_double_free();
      const std::string message = strf("tenure_free ignored a pointer: {}", error.what());
      pool::complain(message);
      lifetime::fail(TENURE_INVALID_ARGUMENT, message);
    }
  });
}

}  // namespace

void settle_malloc() {
  if (pool::Malloc* blocks = gated_malloc) blocks->settle();
}

}  // namespace tenure::capi

using namespace tenure;

void* tenure_malloc(size_t bytes) {
  void* block = pool::take_cached(bytes);
  return block ? block : capi::allocate_uncached(bytes);
}

void tenure_free(void* block) {
  if (!pool::keep_cached(block)) capi::free_uncached(block);
}

void tenure_trim() {
  capi::guarded([] { pool::trim(backend::Space::host()); });
  system::trim_malloc();
}
