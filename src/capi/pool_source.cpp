#include <atomic>

#include "capi/pool.hpp"
#include "pool/pools.hpp"

namespace tenure::capi {
namespace {

using record::Origin;

class PoolSource final : public record::Source {
 public:
  void contribute(record::Snapshot& snapshot) override {
    for (const auto& [space, usage] : pool::usage_by_space()) {
      if (usage.peak_held_bytes == 0) continue;
      snapshot.rows.push_back({{.subject = record::Subject::kCache,
                                .type = "tenure pool",
                                .space = space.name(),
                                .origin = Origin::kLibrary},
                               {.count = 1,
                                .bytes = usage.held_bytes,
                                .used_bytes = usage.used_bytes,
                                .peak_bytes = usage.peak_held_bytes}});
    }
    if (activity)
      snapshot.rows.push_back({{.type = record::kActivity, .origin = Origin::kLibrary}, {.count = activity}});
    if (double_frees) {
      snapshot.incidents.push_back({.kind = "double-release",
                                    .type = "tenure_malloc",
                                    .detail = "tenure_free was given a block that was already free, and ignored it.",
                                    .count = double_frees});
    }
  }

  // The pools look after their own locks.
  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) double_frees = 0;
  }

  std::atomic<uint64_t> activity{0};
  std::atomic<uint64_t> double_frees{0};
};

constinit PoolSource source;

}  // namespace

record::Source& pool_source() { return source; }
void note_malloc_activity() { source.activity.fetch_add(1, std::memory_order_relaxed); }
void note_double_free() { ++source.double_frees; }

}  // namespace tenure::capi
