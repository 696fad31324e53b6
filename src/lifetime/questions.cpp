#include "base/text.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/chains.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr size_t kMaxEntries = 10'000;
constexpr size_t kMaxLines = 200;
constexpr size_t kMaxIndent = 12;

// Null if it is destroyed. Otherwise its path and all that it owns are locked, and the figures are exact.
Node* examine(Transaction& transaction, Handle handle) {
  Node* top = transaction.find(handle);
  if (!top) return nullptr;
  transaction.lock_ancestors(top->scope());
  walk_members(*top, [&](Node& node) {
    if (node.is_scope()) settle(transaction, as_scope(node));
    recall_credit(transaction, node);
    return !node.is_scope();
  });
  return top;
}

Report destroyed(Handle handle) {
  return {strf("the {} is destroyed: tenure holds nothing of it. That does not show what else may refer to it",
               kind_of(handle) == Scope::kKind ? "scope" : "object"),
          {{.kind = kind_of(handle), .state = TENURE_STATE_DESTROYED, .handle = handle, .count = 0}}};
}

std::string tree_text(const std::vector<Entry>& entries, uint64_t left_out) {
  std::string text = summary(entries[0]);
  std::vector<size_t> depths(std::min(entries.size(), kMaxLines));
  for (size_t at = 1; at < depths.size(); ++at) {
    const Entry& entry = entries[at];
    depths[at] = std::min(depths[entry.parent - 1] + 1, kMaxIndent);
    const char* relation = entry.role == TENURE_ROLE_RETAINS  ? "retained by"
                           : entry.role == TENURE_ROLE_LEASES ? "held by"
                                                              : "owns";
    text += strf("\n{}{} {}{}", std::string(2 * depths[at], ' '), relation, summary(entry),
                 entry.repeated ? "; its holders are above" : "");
  }
  left_out += entries.size() - depths.size();
  return left_out ? text + strf("\n  ... and {} more", with_commas(left_out)) : text;
}

std::string advice(const Entry& subject, const std::vector<Entry>& ends, uint64_t end_count) {
  const bool open = subject.state == TENURE_STATE_OPEN;
  if (ends.empty()) return open ? "\nNo retain or lease holds it: it is alive because it is still open." : "";
  std::string text = open ? "\nTo free it, close it, and:" : "\nTo free it:";
  for (const Entry& end : ends) {
    if (end.kind != TENURE_KIND_LEASE) {
      const std::string place = place_of(end.site);
      text += strf("\n  close {}{}", label(end), place.empty() ? "" : ", made" + place);
    } else {
      text += strf("\n  {} {}", end.state == TENURE_STATE_OPEN ? "release" : "wait for", summary(end));
    }
  }
  return end_count > ends.size() ? text + strf("\n  ... and {} more", with_commas(end_count - ends.size())) : text;
}

}  // namespace

Report why(Handle handle) {
  std::vector<Entry> ends;
  uint64_t end_count = 0;
  uint64_t left_out = 0;
  std::vector<Entry> entries = transact_privileged([&](Transaction& transaction) {
    Chains chains(transaction, kMaxEntries, true);
    Node* top = examine(transaction, handle);
    if (!top) return chains.entries;
    chains.add(*top, TENURE_ROLE_SUBJECT, 0);
    // An object's parts do not keep it alive; a scope's members do.
    walk_members(*top, [&](Node& node) {
      if (top->is_scope() && !node.is_scope()) chains.add(node, TENURE_ROLE_MEMBER, 1);
      return top->is_scope();
    });
    ends = std::move(chains.ends);
    end_count = chains.end_count;
    left_out = chains.left_out;
    return std::move(chains.entries);
  });
  if (entries.empty()) return destroyed(handle);
  return {tree_text(entries, left_out) + advice(entries[0], ends, end_count), std::move(entries)};
}

Report list(Handle owner) {
  std::vector<Entry> entries = transact_privileged([&](Transaction& transaction) {
    std::vector<Entry> found;
    Node* top = examine(transaction, owner);
    if (!top) return found;
    std::unordered_map<const Node*, uint32_t> places;
    uint64_t count = 0;
    walk_members(*top, [&](Node& node) {
      if (count++ >= kMaxEntries) return true;
      found.push_back(entry_of(node, &node == top ? TENURE_ROLE_SUBJECT : TENURE_ROLE_MEMBER, true));
      if (&node != top) found.back().parent = places[node.owner];
      if (!node.members.empty()) places[&node] = static_cast<uint32_t>(found.size());
      return true;
    });
    found[0].count = count - 1;
    return found;
  });
  if (entries.empty()) return destroyed(owner);
  return {tree_text(entries, entries[0].count + 1 - entries.size()), std::move(entries)};
}

Report describe(Handle handle) {
  std::vector<Entry> entries = transact([&](Transaction& transaction) -> std::vector<Entry> {
    const Node* node = examine(transaction, handle);
    if (!node) return {};
    return {entry_of(*node, TENURE_ROLE_SUBJECT, true)};
  });
  if (entries.empty()) return destroyed(handle);
  return {summary(entries[0]), std::move(entries)};
}

uint32_t state_of(Handle handle) {
  return transact([&](Transaction& transaction) -> uint32_t {
    if (kind_of(handle) == Hold::kKind) {
      const Hold* hold = transaction.find_lease(handle);
      return !hold ? TENURE_STATE_DESTROYED : hold->released ? TENURE_STATE_HELD : TENURE_STATE_OPEN;
    }
    const Node* node = transaction.find(handle);
    return node ? public_state(*node) : uint32_t{TENURE_STATE_DESTROYED};
  });
}

Handle scope_of(Handle handle) {
  return transact([&](Transaction& transaction) {
    Node& node = transaction.open(handle);
    const Scope* scope = node.is_scope() ? as_scope(node).parent : &node.scope();
    return scope ? scope->handle() : Handle::kNull;
  });
}

}  // namespace tenure::lifetime
