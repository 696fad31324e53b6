#include "lifetime/source.hpp"

#include <tuple>

#include "lifetime/adoption.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/chains.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/incidents.hpp"
#include "lifetime/pressure.hpp"
#include "lifetime/reaper.hpp"
#include "lifetime/scope_paths.hpp"

namespace tenure::lifetime {
namespace {

using record::Origin;
using record::Reading;
using record::Subject;

constexpr size_t kMaxHeldGroups = 32;
constexpr size_t kMaxParties = 40;

// One snapshot's walk over the registry, all of which is locked.
class Census {
 public:
  Census(Transaction& transaction, ScopePaths& paths) : transaction_(transaction), paths_(paths) {
    settle(transaction, root_scope());
    walk_scopes(root_scope(), [&](Scope& scope) { enter(scope); }, [&](Scope&) { trail_.pop_back(); });
  }

  void write(record::Snapshot& snapshot) {
    snapshot.rows.push_back({{.type = record::kActivity, .origin = Origin::kLibrary}, {.count = made_}});
    for (const auto& [key, reading] : objects_) {
      const auto& [path, site, space, accuracy, type] = key;
      snapshot.rows.push_back(
          {{Subject::kObjects, std::string(type), name_of(space), paths_.text(path), site, accuracy, Origin::kLibrary},
           reading});
      if (type != "scope") add_to_scopes(path, space, reading);
    }
    for (const auto& [key, reading] : scopes_) {
      snapshot.rows.push_back({{.subject = Subject::kScope,
                                .space = name_of(key.second),
                                .scope = key.first == ScopePaths::kProcess ? "(process)" : paths_.text(key.first),
                                .origin = Origin::kLibrary},
                               reading});
    }
    std::multimap<uint64_t, const Held*, std::greater<>> by_size;
    for (const auto& [key, group] : held_) by_size.emplace(group.bytes, &group);
    size_t shown = 0;
    for (const auto& [bytes, group] : by_size) {
      if (++shown <= kMaxHeldGroups) snapshot.incidents.push_back(incident_for(*group));
    }
  }

 private:
  using ObjectKey = std::tuple<ScopePaths::Id, StackId, Space, Accuracy, std::string_view>;
  struct Held {
    Node* oldest;
    uint64_t count, bytes;
  };

  void enter(Scope& scope) {
    const ScopePaths::Id path = trail_.empty() ? ScopePaths::kProcess : paths_.child(trail_.back(), scope.name);
    const bool has_own_path = trail_.empty() || path != trail_.back();
    trail_.push_back(path);
    made_ += scope.made;
    if (has_own_path) add_accounts(scope, path);
    walk_members(scope, [&](Node& node) {
      if (&node == &scope) return true;
      count(node, path);
      return !node.is_scope();
    });
  }

  void add_accounts(const Scope& scope, ScopePaths::Id path) {
    scopes_[{path, Space::kHost}];
    for (size_t space = 0; space < scope.accounts.size(); ++space) {
      const Account& figures = scope.accounts[space];
      if (!figures.peak && figures.limit == kUnlimited) continue;
      Reading& reading = scopes_[{path, static_cast<Space>(space)}];
      reading.bytes += figures.used;
      // Scopes that share a path may have peaked at different times, so their peaks do not add up.
      reading.peak_bytes = std::max({reading.peak_bytes, figures.peak, reading.bytes});
      if (figures.limit != kUnlimited) reading.limit_bytes += figures.limit;
    }
  }

  void count(Node& node, ScopePaths::Id path) {
    // Neighbours are mostly alike, so few objects cost a look-up.
    const ObjectKey key(path, node.site, node.space, node.accuracy, node.type_name());
    if (last_ == objects_.end() || last_->first != key) last_ = objects_.try_emplace(key).first;
    Reading& reading = last_->second;
    ++reading.count;
    reading.bytes += node.bytes;
    if (node.young) {
      node.young = false;
      ++reading.young_count;
      reading.young_bytes += node.bytes;
    }
    if (node.state != State::kHeld || node.holders.empty()) return;
    Held& group = held_.try_emplace({node.site, node.space, node.type_name()}, Held{&node, 0, 0}).first->second;
    ++group.count;
    group.bytes += node.bytes;
  }

  void add_to_scopes(ScopePaths::Id path, Space space, const Reading& objects) {
    for (;; path = paths_.parent(path)) {
      Reading& reading = scopes_[{path, space}];
      reading.count += objects.count;
      reading.young_count += objects.young_count;
      reading.young_bytes += objects.young_bytes;
      if (path == ScopePaths::kProcess) return;
    }
  }

  record::Incident incident_for(const Held& group) {
    Chains chains(transaction_, 1 + kMaxParties, false);
    chains.add(*group.oldest, TENURE_ROLE_SUBJECT, 0);
    record::Incident incident = incident_about("held-after-close", chains.entries[0]);
    incident.count = group.count;
    incident.bytes = group.bytes;
    for (const Entry& entry : std::span(chains.entries).subspan(1)) {
      const bool lease = entry.role == TENURE_ROLE_LEASES;
      const char* role = lease ? "held by" : entry.state == TENURE_STATE_OPEN ? "retained by" : "retained by closed";
      incident.parties.push_back({role, entry.type, entry.name, lease ? 0 : entry.bytes, entry.site, entry.parent - 1});
    }
    return incident;
  }

  Transaction& transaction_;
  ScopePaths& paths_;
  std::vector<ScopePaths::Id> trail_;
  uint64_t made_ = 0;
  std::map<ObjectKey, Reading> objects_;
  std::map<ObjectKey, Reading>::iterator last_ = objects_.end();
  std::map<std::pair<ScopePaths::Id, Space>, Reading> scopes_;
  std::map<std::tuple<StackId, Space, std::string_view>, Held> held_;
};

class RegistrySource final : public record::Source {
 public:
  void contribute(record::Snapshot& snapshot) override {
    transact_privileged([&](Transaction& transaction) { Census(transaction, paths_).write(snapshot); });
    add_logged_incidents(snapshot);
  }

  void before_fork() override {
    freeze_pressure();
    freeze_reaper();
    freeze_adoptions();
    freeze_graph();
    freeze_incidents();
  }

  void after_fork(bool in_child) override {
    thaw_incidents(in_child);
    thaw_graph(in_child);
    thaw_adoptions();
    thaw_reaper(in_child);
    thaw_pressure(in_child);
  }

 private:
  ScopePaths paths_;
};

}  // namespace

record::Source& snapshot_source() { return immortal<RegistrySource>(); }

}  // namespace tenure::lifetime
