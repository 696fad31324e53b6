#include "engines/cuda/budget.hpp"

#include "base/text.hpp"
#include "engines/hooking.hpp"
#include "tenure/core.h"

namespace tenure::engines::cuda {
namespace {

// A collection stops the whole runtime.
bool collection_is_due() {
  static constinit std::atomic<Clock::time_point> last;
  Clock::time_point before = last;
  return Clock::now() - before > std::chrono::seconds(1) && last.compare_exchange_strong(before, Clock::now());
}

}  // namespace

bool budget_admits(const record::Type& call, const std::string& space, uint64_t bytes) {
  tenure_space known = TENURE_HOST;
  tenure_usage usage{sizeof usage};
  if (tenure_space_parse(space.c_str(), &known) != TENURE_OK) return true;
  const auto fits = [&] {
    if (tenure_scope_usage(tenure_process_scope(), known, &usage) != TENURE_OK) return true;
    for (const record::Party& holder : hook::ledger().largest(space, SIZE_MAX)) usage.live_bytes += holder.bytes;
    return usage.limit_bytes == TENURE_UNLIMITED ||
           (bytes <= usage.limit_bytes && usage.live_bytes <= usage.limit_bytes - bytes);
  };
  if (fits()) return true;
  if (collection_is_due()) runtimes::collect_garbage();
  if (fits()) return true;
  hook::report_incident(
      {.kind = record::kOutOfMemory,
       .type = call.name,
       .space = space,
       .detail = strf("out of {} memory: {} wanted, and the budget refused ({} in use of {})", space,
                      format_size(bytes), format_size(usage.live_bytes), format_size(usage.limit_bytes)),
       .bytes = bytes,
       .stack = here(),
       .parties = hook::ledger().largest(space, 8)});
  return false;
}

}  // namespace tenure::engines::cuda
