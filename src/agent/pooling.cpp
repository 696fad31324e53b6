#include "agent/pooling.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/text.hpp"
#include "engines/hooking.hpp"
#include "hook/diverted_frees.hpp"
#include "record/environment.hpp"
#include "record/private_interface.hpp"
#include "tenure/core.h"

namespace tenure::agent {
namespace {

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
    engines::trim_malloc();
  }
  void before_fork() override {}
  void after_fork(bool) override {}

 private:
  uint64_t highest_ = 0;
};

// Returns whether one is for another space than the host.
bool set_budgets(std::string_view list) {
  bool limits_devices = false;
  for (const auto piece : std::views::split(list, ',')) {
    const std::string entry(piece.begin(), piece.end());
    const size_t equals = entry.find('=');
    const std::string name = entry.substr(0, equals);
    // The library has no memory there, so that budget is the hooks' alone.
    const bool is_vulkan = name.starts_with("vulkan:");
    tenure_space space = TENURE_HOST;
    uint64_t bytes = 0;
    if ((!is_vulkan && tenure_space_parse(name.c_str(), &space) != TENURE_OK) ||
        tenure_size_parse(entry.substr(equals + 1).c_str(), &bytes) != TENURE_OK ||
        (!is_vulkan && tenure_set_budget(tenure_process_scope(), space, bytes) != TENURE_OK)) {
      hook::notice(strf("The budget '{}' has no effect: {}.", printable(entry), tenure_last_error()));
    } else if (is_vulkan || space != TENURE_HOST) {
      engines::limit_driver_space(name, bytes);
      limits_devices = true;
    }
  }
  return limits_devices;
}

StackId place_of_refusal() {
  StackId stack = StackId::kUnknown;
  hook::observe([&] { stack = runtimes::here(); });
  return stack;
}

}  // namespace

void start_pooling() {
  const engines::Pools* pools = tenure_private_adapters(record::kPrivateInterface);
  if (!pools) return;
  hook::start_diverting_frees(pools->free);
  pools->divert_frees_with({hook::divert_free, hook::end_diversion});
  engines::use_pools(*pools, {});
  const char* budgets = secure_getenv(record::kPoolVariable);
  if (!budgets) return;
  if (!pools->pool_all(place_of_refusal)) return hook::notice(strf("--pool has no effect: {}.", tenure_last_error()));
  const bool limits_devices = set_budgets(budgets);
  tenure_add_pressure_callback([](void*, tenure_space, uint64_t) { runtimes::collect_garbage(); }, nullptr);
  hook::source<MallocTrimmer>();
  engines::use_pools(*pools, {.pools_all = true, .limits_devices = limits_devices});
}

}  // namespace tenure::agent
