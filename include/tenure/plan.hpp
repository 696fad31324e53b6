// Plans and arenas as RAII types. They only translate: plan.h states the rules. Header-only, C++17.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "tenure/core.hpp"
#include "tenure/plan.h"

namespace tenure {
inline namespace v1 {

class Arena : public Owner {
 public:
  Arena() = default;
  explicit Arena(const Owner& owner, const std::string& name = {}, Site site = Site::here())
      : Owner(create(owner, name, site), true) {}

 private:
  static tenure_handle create(const Owner& owner, const std::string& name, Site site) {
    tenure_handle made = 0;
    check(tenure_arena_create(owner.handle(), name.c_str(), site.id, &made));
    return made;
  }
};

struct PlanBuffer {
  std::string name;
  uint64_t bytes = 0;
  int64_t lower = 0;
  int64_t upper = 0;
  uint32_t slot = 0;
  uint64_t alignment = 0;
};

struct PlanNode {
  std::string name;
  uint64_t bytes = 0;
  std::vector<uint32_t> sources{};
  uint32_t flags = 0;     // TENURE_NODE_INPUT, TENURE_NODE_OUTPUT
  uint32_t in_place = 0;  // bit N for sources[N]
  uint32_t slot = 0;
  uint64_t alignment = 0;
  std::optional<uint32_t> view_of{};
  uint64_t view_offset = 0;
};

struct SolveOptions {
  std::chrono::milliseconds time_limit{1000};  // zero for the heuristic alone
  uint32_t threads = 0;
};

class Plan {
 public:
  Plan() : plan_(nullptr, tenure_plan_free) {
    tenure_plan* made = nullptr;
    check(tenure_plan_create(&made));
    plan_.reset(made);
  }

  uint32_t add_slot(tenure_space space = TENURE_HOST, uint64_t capacity_bytes = 0, uint64_t max_chunk_bytes = 0) {
    return add_slot({0, space, capacity_bytes, max_chunk_bytes, nullptr, nullptr, nullptr});
  }
  uint32_t add_slot(const tenure_plan_slot& slot) {
    const uint32_t index = add(tenure_plan_add_slot, slot);
    slot_count_ = index + 1;
    return index;
  }
  uint32_t add_buffer(const PlanBuffer& buffer) {
    return add(tenure_plan_add_buffer,
               {0, buffer.slot, name_of(buffer.name), buffer.bytes, buffer.alignment, buffer.lower, buffer.upper});
  }
  uint32_t add_node(const PlanNode& node) {
    return add(tenure_plan_add_node,
               {0, node.slot, name_of(node.name), node.bytes, node.alignment, node.sources.data(),
                static_cast<uint32_t>(node.sources.size()), node.in_place,
                node.flags | (node.view_of ? TENURE_NODE_VIEW : 0), node.view_of.value_or(0), node.view_offset});
  }

  // Returns whether every capacity is met.
  bool solve(const SolveOptions& options = {}) {
    const auto limit = static_cast<uint32_t>(std::clamp<int64_t>(options.time_limit.count(), 0, UINT32_MAX));
    const tenure_plan_options raw{sizeof raw, limit ? 0U : uint32_t{TENURE_PLAN_NO_SEARCH}, limit, options.threads};
    check(tenure_plan_solve(get(), &raw));
    const std::vector<tenure_plan_need> all = needs();
    return std::all_of(all.begin(), all.end(), [](const tenure_plan_need& need) { return need.fit == TENURE_FITS; });
  }

  // Throws OutOfMemory if any slot was refused. `needs` then tells of each.
  void reserve(const Arena& arena, Site site = Site::here()) {
    check(tenure_plan_reserve(get(), arena.handle(), site.id));
  }

  // One for each slot.
  std::vector<tenure_plan_need> needs() const {
    std::vector<tenure_plan_need> all;
    all.reserve(slot_count_);
    for (uint32_t slot = 0; slot < slot_count_; ++slot) all.push_back(ask(tenure_plan_get_need, slot));
    return all;
  }
  tenure_plan_place place(uint32_t index) const { return ask(tenure_plan_get_place, index); }

  tenure_plan* get() const noexcept { return plan_.get(); }

 private:
  static const char* name_of(const std::string& name) { return name.empty() ? nullptr : name.c_str(); }

  template <class Raw>
  uint32_t add(tenure_status (*call)(tenure_plan*, const Raw*, uint32_t*), Raw raw) {
    raw.size = sizeof raw;
    uint32_t index = 0;
    check(call(get(), &raw, &index));
    return index;
  }
  template <class Raw>
  Raw ask(tenure_status (*call)(const tenure_plan*, uint32_t, Raw*), uint32_t index) const {
    Raw raw{};
    raw.size = sizeof raw;
    check(call(get(), index, &raw));
    return raw;
  }

  std::unique_ptr<tenure_plan, decltype(&tenure_plan_free)> plan_;
  uint32_t slot_count_ = 0;
};

}  // namespace v1
}  // namespace tenure
