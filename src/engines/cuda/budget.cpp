#include "engines/cuda/budget.hpp"

#include <thread>
#include <utility>

#include "engines/driver_calls.hpp"
#include "hook/imports.hpp"
#include "tenure/core.h"

namespace tenure::engines::cuda {
namespace {

using namespace std::chrono_literals;

// Bounded, because another thread's call may be waiting for this one.
constexpr Duration kWaitForOthers = 1s;
// A collection stops the whole runtime, so one that did not help is followed by a rest.
constexpr Duration kRest = 1s;
// Keeps the sums from overflowing.
constexpr uint64_t kLargestReservation = uint64_t{1} << 50;

constinit std::atomic<uint64_t> reserved_by_space[TENURE_CUDA(TENURE_MAX_DEVICES)];
constinit std::atomic<Clock::time_point> rest_ends;

// PyTorch calls the driver under its allocator's lock. A collection would wait for threads that wait for that lock.
bool may_collect() { return hook::libraries_named("libc10_cuda").empty(); }

}  // namespace

std::optional<Budget> budget_of(const std::string& space) {
  tenure_space known = TENURE_HOST;
  tenure_usage usage{sizeof usage};
  if (tenure_space_parse(space.c_str(), &known) != TENURE_OK ||
      tenure_scope_usage(tenure_process_scope(), known, &usage) != TENURE_OK || usage.limit_bytes == TENURE_UNLIMITED) {
    return std::nullopt;
  }
  for (const record::Party& holder : hook::ledger().largest(space, SIZE_MAX)) usage.live_bytes += holder.bytes;
  return Budget{usage.live_bytes, usage.limit_bytes};
}

struct Reservation::Attempt {
  bool fits;
  Budget budget;
};

// The reservations are read before the ledger, so a block that was admitted is in at least one of them. It may be in
// both, or the driver may yet refuse it. A request that only they keep out therefore waits for them to end.
Reservation::Attempt Reservation::attempt(uint32_t space, const std::string& name, uint64_t bytes) {
  for (const auto end = Clock::now() + kWaitForOthers;; std::this_thread::sleep_for(200us)) {
    total_ = &reserved_by_space[space];
    bytes_ = std::min(bytes, kLargestReservation);
    const uint64_t others = total_->fetch_add(bytes_);
    const std::optional<Budget> budget = budget_of(name);
    if (!budget) return {true};
    const uint64_t room = budget->room();
    if (bytes <= room && others <= room - bytes) return {true};
    cancel();
    if (bytes > room || Clock::now() > end) return {false, *budget};
  }
}

void Reservation::cancel() {
  if (total_) *std::exchange(total_, nullptr) -= bytes_;
}

void Reservation::make(const record::Type& call, const std::string& space, uint64_t bytes) {
  tenure_space known = TENURE_HOST;
  if (tenure_space_parse(space.c_str(), &known) != TENURE_OK) return;
  Attempt last = attempt(known, space, bytes);
  if (!last.fits && Clock::now() >= rest_ends.load() && may_collect()) {
    runtimes::collect_garbage();
    last = attempt(known, space, bytes);
    if (!last.fits) rest_ends = Clock::now() + kRest;
  }
  if (last.fits) return;
  refused_ = true;
  DriverCalls::refused(call, space, bytes, last.budget.refusal(space, bytes));
}

}  // namespace tenure::engines::cuda
