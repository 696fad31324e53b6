#include "lifetime/exhaustion.hpp"

#include <map>
#include <tuple>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/container.hpp"
#include "lifetime/incidents.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/pressure.hpp"
#include "lifetime/reaper.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr size_t kMaxLevels = 16;
constexpr size_t kMaxGroups = 8;

Entry level_entry(Scope& scope, Space space, uint32_t role) {
  Entry entry = entry_of(scope, role, true);
  entry.space = space;
  entry.bytes = account(scope, space).used;
  entry.limit_bytes = account(scope, space).limit;
  return entry;
}

// Objects with the same type and site, in scopes of the same name, count as one holder.
void add_largest(Scope& top, Space space, std::vector<Entry>& entries) {
  struct Group {
    const Node* first;
    uint64_t count, bytes;
    bool one_name;
  };
  std::map<std::tuple<bool, StackId, std::string_view, std::string_view>, Group> groups;
  walk_members(top, [&](const Node& node) {
    if (node.space != space || !node.bytes) return true;
    const std::tuple key(node.state != State::kOpen, node.site, node.type_name(), std::string_view(node.scope().name));
    Group& group = groups.try_emplace(key, Group{&node, 0, 0, true}).first->second;
    ++group.count;
    group.bytes += node.bytes;
    group.one_name &= node.name == group.first->name;
    return true;
  });
  std::multimap<uint64_t, const Group*, std::greater<>> by_size;
  for (const auto& [key, group] : groups) by_size.emplace(group.bytes, &group);
  for (const uint32_t role : {TENURE_ROLE_LARGEST, TENURE_ROLE_RECLAIMABLE}) {
    size_t shown = 0;
    for (const auto& [bytes, group] : by_size) {
      if ((group->first->state == State::kOpen) != (role == TENURE_ROLE_LARGEST)) continue;
      Entry& entry = entries.emplace_back(entry_of(*group->first, role, true));
      entry.count = group->count;
      entry.bytes = bytes;
      if (!group->one_name) entry.name.clear();
      if (++shown == kMaxGroups) break;
    }
  }
}

std::vector<Entry> gather(Transaction& transaction, const Shortage& shortage) {
  Scope& root = root_scope();
  settle(transaction, root);
  // Either scope may have gone since the refusal.
  const auto scope_or_root = [&](Handle handle) -> Scope& {
    Node* node = handle == Handle::kNull ? nullptr : transaction.find(handle);
    return node ? node->scope() : root;
  };
  Scope& requester = scope_or_root(shortage.scope);
  std::vector<Entry> entries{{.role = TENURE_ROLE_WANTED, .space = shortage.space, .bytes = shortage.bytes}};
  entries[0].scope = path_of(requester);
  for (Scope* level = &requester; level; level = level->parent) {
    const bool refused = level->handle() == shortage.refuser;
    if (!refused && level->parent && entries.size() > kMaxLevels) continue;
    entries.push_back(level_entry(*level, shortage.space, refused ? TENURE_ROLE_REFUSED : TENURE_ROLE_LEVEL));
  }
  add_largest(scope_or_root(shortage.refuser), shortage.space, entries);
  for (size_t other = 0; other < root.accounts.size(); ++other) {
    if (other == index_of(shortage.space)) continue;
    const Entry entry = level_entry(root, static_cast<Space>(other), TENURE_ROLE_OTHER_SPACE);
    if (entry.bytes || entry.limit_bytes != kUnlimited) entries.push_back(entry);
  }
  return entries;
}

std::string use_of(const Entry& level) {
  if (level.limit_bytes == kUnlimited) return strf("{} in use, no budget", format_size(level.bytes));
  return strf("{} in use of {}, {} free", format_size(level.bytes), format_size(level.limit_bytes),
              format_size(saturating_sub(level.limit_bytes, level.bytes)));
}

std::string out_of_memory_text(const std::vector<Entry>& entries) {
  const Entry& wanted = entries[0];
  std::string cause = "the system refused";
  std::string levels;
  std::string largest;
  std::string reclaimable;
  std::string others;
  for (const Entry& entry : entries) {
    if (entry.role == TENURE_ROLE_LEVEL || entry.role == TENURE_ROLE_REFUSED) {
      const bool refused = entry.role == TENURE_ROLE_REFUSED;
      const bool container = entry.handle == process_scope() && entry.space == Space::kHost && following_container();
      if (refused) cause = strf("the budget of {} refused", label(entry));
      levels += strf("\n  {}: {}{}{}", label(entry), use_of(entry), container ? " (follows the container)" : "",
                     refused ? "  <- refused" : "");
    } else if (entry.role == TENURE_ROLE_LARGEST) {
      largest += "\n  " + summary(entry);
    } else if (entry.role == TENURE_ROLE_RECLAIMABLE) {
      reclaimable += entry.handle == Handle::kNull ? strf("\n  {} in the allocator's cache", format_size(entry.bytes))
                                                   : "\n  " + summary(entry);
    } else if (entry.role == TENURE_ROLE_OTHER_SPACE) {
      others += strf("\n  {}: {}", name_of(entry.space), use_of(entry));
    }
  }
  std::string text =
      strf("out of {} memory: {} ({}) wanted in {}, and {}\nScopes:{}", name_of(wanted.space),
           format_size(wanted.bytes), plural(wanted.bytes, "byte"), scope_label(wanted.scope), cause, levels);
  if (!largest.empty()) text += "\nLargest holders:" + largest;
  text += reclaimable.empty() ? "\nNothing could be reclaimed." : "\nCould be reclaimed:" + reclaimable;
  if (!others.empty()) text += "\nOther spaces:" + others;
  return text;
}

Report out_of_memory_report(const Shortage& shortage) {
  Report report;
  report.entries = transact_privileged([&](Transaction& transaction) { return gather(transaction, shortage); });
  if (const uint64_t cached = cached_bytes(shortage.space)) {
    report.entries.push_back(
        {.role = TENURE_ROLE_RECLAIMABLE, .space = shortage.space, .bytes = cached, .type = "cache"});
  }
  report.text = out_of_memory_text(report.entries);
  for (size_t index = 0; index < kSpaceCount; ++index) {
    const auto space = static_cast<Space>(index);
    if (const std::optional<uint64_t> free = free_bytes(space)) {
      report.text += strf("\nThe driver says that {} has {} free.", name_of(space), format_size(*free));
    }
  }
  return report;
}

// Zero if the system refused.
uint64_t room_at_refusal(const Report& report) {
  for (const Entry& entry : report.entries) {
    if (entry.role == TENURE_ROLE_REFUSED) return saturating_sub(entry.limit_bytes, entry.bytes);
  }
  return 0;
}

}  // namespace

void relieve(const Shortage& shortage, const Requester& requester, unsigned failed_attempts) {
  // A collection stops the whole runtime, so it is tried only when the cheaper steps were not enough.
  if (failed_attempts == 1 || (failed_attempts == 2 && signal_pressure(shortage))) {
    if (const auto drain_streams = stream_drainer.load()) drain_streams(true);
    drain_reaper();
    // Caches count against no scope below the process.
    if (shortage.refuser == Handle::kNull || shortage.refuser == process_scope()) {
      trim(shortage.space);
      reread_container_budget();
    }
    return;
  }
  Report report = out_of_memory_report(shortage);
  if (failed_attempts > 2) note_unrelieved(shortage, room_at_refusal(report));
  report.entries[0].type = requester.type.empty() ? "buffer" : requester.type;
  report.entries[0].name = requester.name;
  report.entries[0].site = requester.site;
  record_refusal(report);
  throw Failure(shortage.refuser == Handle::kNull ? TENURE_OUT_OF_MEMORY : TENURE_OVER_BUDGET, std::move(report));
}

}  // namespace tenure::lifetime
