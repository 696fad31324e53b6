#include "engines/pooling.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <ranges>

#include "base/text.hpp"
#include "record/environment.hpp"
#include "tenure/core.h"

namespace tenure::engines {
namespace {

constinit std::atomic<const capi::AgentAdapters*> table = nullptr;
constinit std::atomic<bool> pools = false;
constinit std::atomic<bool> limits_devices = false;

// A large request passes through malloc too, as inputs and an engine's scratch space. When the pool gives back what the
// request took, malloc is made to do the same.
class MallocTrimmer final : public record::Source {
 public:
  void contribute(record::Snapshot& snapshot) override {
    constexpr uint64_t kLargeFall = 16 * kMiB;
    uint64_t held = 0;
    // The pool is an earlier source.
    for (const auto& [key, reading] : snapshot.rows) {
      if (key.subject == record::Subject::kCache && key.origin == record::Origin::kLibrary && key.space == "host")
        held += reading.bytes;
    }
    highest_ = std::max(highest_, held);
    if (highest_ - held < std::max(kLargeFall, highest_ / 8)) return;
    highest_ = held;
    trim_malloc();
  }
  void before_fork() override {}
  void after_fork(bool) override {}

 private:
  uint64_t highest_ = 0;
};

void set_budgets(std::string_view list) {
  for (const auto piece : std::views::split(list, ',')) {
    const std::string entry(piece.begin(), piece.end());
    const size_t equals = entry.find('=');
    tenure_space space = TENURE_HOST;
    uint64_t bytes = 0;
    if (tenure_space_parse(entry.substr(0, equals).c_str(), &space) != TENURE_OK ||
        tenure_size_parse(entry.substr(equals + 1).c_str(), &bytes) != TENURE_OK ||
        tenure_set_budget(tenure_process_scope(), space, bytes) != TENURE_OK) {
      notice(strf("The budget '{}' has no effect: {}.", printable(entry), tenure_last_error()));
    } else if (space != TENURE_HOST) {
      limits_devices = true;
    }
  }
}

StackId place_of_refusal() {
  StackId stack = StackId::kUnknown;
  observe([&] { stack = here(); });
  return stack;
}

// A collection stops the whole runtime.
bool collection_is_due() {
  static constinit std::atomic<Clock::time_point> last;
  Clock::time_point before = last;
  return Clock::now() - before > std::chrono::seconds(1) && last.compare_exchange_strong(before, Clock::now());
}

}  // namespace

void start_pooling() {
  table = tenure_private_adapters(TENURE_VERSION);
  const char* budgets = secure_getenv(record::kPoolVariable);
  if (!table || !budgets) return;
  if (!table.load()->pool_all(place_of_refusal)) return notice(strf("--pool has no effect: {}.", tenure_last_error()));
  set_budgets(budgets);
  tenure_add_pressure_callback([](void*, tenure_space, uint64_t) { collect_garbage(); }, nullptr);
  source<MallocTrimmer>();
  pools = true;
}

bool pooling() { return pools; }
const capi::AgentAdapters* adapters() { return table.load(std::memory_order_relaxed); }

void trim_malloc() {
  if (pools) malloc_trim(0);
}

bool has_device_budgets() { return limits_devices; }

bool budget_admits(const char* call, const std::string& space, uint64_t bytes) {
  tenure_space known = TENURE_HOST;
  tenure_usage usage{sizeof usage};
  if (tenure_space_parse(space.c_str(), &known) != TENURE_OK) return true;
  const auto fits = [&] {
    if (tenure_scope_usage(tenure_process_scope(), known, &usage) != TENURE_OK) return true;
    for (const record::Party& holder : largest_holders(space, SIZE_MAX)) usage.live_bytes += holder.bytes;
    return usage.limit_bytes == TENURE_UNLIMITED ||
           (bytes <= usage.limit_bytes && usage.live_bytes <= usage.limit_bytes - bytes);
  };
  if (fits()) return true;
  if (collection_is_due()) collect_garbage();
  if (fits()) return true;
  report_incident({.kind = "out-of-memory",
                   .type = call,
                   .space = space,
                   .detail = strf("out of {} memory: {} wanted, and the budget refused ({} in use of {})", space,
                                  format_size(bytes), format_size(usage.live_bytes), format_size(usage.limit_bytes)),
                   .bytes = bytes,
                   .stack = here(),
                   .parties = largest_holders(space, 8)});
  return false;
}

}  // namespace tenure::engines
