#include "lifetime/chains.hpp"

#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr size_t kMaxEnds = 10;

}  // namespace

Entry Chains::entry_for(Node& node, uint32_t role) {
  for (Scope* scope = &node.scope(); scope && rooted_.insert(scope).second; scope = scope->parent) {
    transaction_.lock(*scope);
  }
  return entry_of(node, role, true);
}

Entry Chains::entry_for(const Hold& lease) {
  Entry entry = entry_for(*lease.target, TENURE_ROLE_LEASES);
  entry.kind = TENURE_KIND_LEASE;
  entry.state = lease.released ? TENURE_STATE_HELD : TENURE_STATE_OPEN;
  entry.handle = lease.handle();
  entry.site = lease.request.site;
  entry.type = lease.request.stream == Stream::kNone ? "lease" : "stream lease";
  entry.name.clear();
  return entry;
}

void Chains::add(Node& node, uint32_t role, uint32_t parent) {
  // Returns what the entries beneath it have as their `parent`.
  const auto emit = [&](uint32_t under, bool repeated, auto make) {
    if (full()) {
      ++left_out;
    } else {
      entries.push_back(make());
      entries.back().parent = under;
      entries.back().repeated = repeated;
    }
    return static_cast<uint32_t>(entries.size());
  };
  struct Pending {
    const Hold* hold;
    uint32_t parent;
  };
  std::vector<Pending> stack;
  const auto visit = [&](Node& each, uint32_t its_role, uint32_t under) {
    const bool first = seen_.insert(&each).second;
    const uint32_t place = emit(under, !first && !each.holders.empty(), [&] { return entry_for(each, its_role); });
    if (first && !each.holders.empty()) stack.push_back({each.holders.first(), place});
    return first;
  };

  visit(node, role, parent);
  while (!stack.empty() && (exhaustive_ || !full())) {
    const auto [hold, under] = stack.back();
    stack.pop_back();
    if (hold->on_target.next) stack.push_back({hold->on_target.next, under});
    if (Node* holder = hold->holder) {
      transaction_.lock_home(*holder);
      if (!visit(*holder, TENURE_ROLE_RETAINS, under) || holder->state != State::kOpen) continue;
      if (++end_count <= kMaxEnds) ends.push_back(entry_for(*holder, TENURE_ROLE_RETAINS));
    } else {
      emit(under, false, [&] { return entry_for(*hold); });
      if (++end_count <= kMaxEnds) ends.push_back(entry_for(*hold));
    }
  }
}

}  // namespace tenure::lifetime
