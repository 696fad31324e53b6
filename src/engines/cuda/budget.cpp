#include "engines/cuda/budget.hpp"

#include <thread>
#include <utility>

#include "base/text.hpp"
#include "engines/hooking.hpp"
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

}  // namespace

struct Reservation::Attempt {
  bool fits;
  uint64_t live_bytes, limit_bytes;
};

// The reservations are read before the ledger, so a block that was admitted is in at least one of them. It may be in
// both, or the driver may yet refuse it. A request that only they keep out therefore waits for them to end.
Reservation::Attempt Reservation::attempt(uint32_t space, const std::string& name, uint64_t bytes) {
  for (const auto end = Clock::now() + kWaitForOthers;; std::this_thread::sleep_for(200us)) {
    total_ = &reserved_by_space[space];
    bytes_ = std::min(bytes, kLargestReservation);
    const uint64_t others = total_->fetch_add(bytes_);
    tenure_usage usage{sizeof usage};
    if (tenure_scope_usage(tenure_process_scope(), space, &usage) != TENURE_OK) return {true};
    if (usage.limit_bytes == TENURE_UNLIMITED) return {true};
    for (const record::Party& holder : hook::ledger().largest(name, SIZE_MAX)) usage.live_bytes += holder.bytes;
    const uint64_t room = usage.limit_bytes - std::min(usage.limit_bytes, usage.live_bytes);
    if (bytes <= room && others <= room - bytes) return {true};
    cancel();
    if (bytes > room || Clock::now() > end) return {false, usage.live_bytes, usage.limit_bytes};
  }
}

void Reservation::cancel() {
  if (total_) *std::exchange(total_, nullptr) -= bytes_;
}

void Reservation::make(const record::Type& call, const std::string& space, uint64_t bytes) {
  tenure_space known = TENURE_HOST;
  if (tenure_space_parse(space.c_str(), &known) != TENURE_OK) return;
  Attempt last = attempt(known, space, bytes);
  if (!last.fits && Clock::now() >= rest_ends.load()) {
    runtimes::collect_garbage();
    last = attempt(known, space, bytes);
    if (!last.fits) rest_ends = Clock::now() + kRest;
  }
  if (last.fits) return;
  refused_ = true;
  hook::report_incident(
      {.kind = record::kOutOfMemory,
       .type = call.name,
       .space = space,
       .detail = strf("out of {} memory: {} wanted, and the budget refused ({} in use of {})", space,
                      format_size(bytes), format_size(last.live_bytes), format_size(last.limit_bytes)),
       .bytes = bytes,
       .stack = here(),
       .parties = hook::ledger().largest(space, 8)});
}

}  // namespace tenure::engines::cuda
