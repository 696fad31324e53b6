#include <array>

#include "base/text.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/exhaustion.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

// What a move takes along, by space.
struct Load {
  std::array<uint64_t, kSpaceCount> bytes{};
  size_t spaces = 0;

  void add(size_t space, uint64_t more) {
    bytes[space] += more;
    spaces = std::max(spaces, space + 1);
  }
};

// Locks both paths up to it.
Scope& common_ancestor(Transaction& transaction, Scope* first, Scope* second) {
  while (first != second) {
    Scope*& deeper = first->depth > second->depth ? first : second;
    deeper = &transaction.lock(*deeper->parent);
  }
  return *first;
}

void refuse_cycle(Transaction& transaction, const Node& moved, Node& owner) {
  if (&moved != &owner && moved.members.empty()) return;
  const uint32_t depth = moved.scope().depth;
  for (Node* above = &owner; above; above = above->owner) {
    if (above == &moved)
      fail(TENURE_WOULD_CYCLE, strf("{} would come to own itself through {}", label(moved), label(owner)));
    if (!above->is_scope()) continue;
    if (as_scope(*above).depth <= depth) return;
    transaction.lock(*as_scope(*above).parent);
  }
}

Load weigh(Transaction& transaction, Node& top) {
  Load load;
  walk_members(top, [&](Node& node) {
    if (!node.is_scope()) {
      recall_credit(transaction, node);
      load.add(index_of(node.space), node.bytes);
      return true;
    }
    Scope& scope = as_scope(node);
    settle(transaction, scope);
    return_slack(scope);
    for (size_t space = 0; space < scope.accounts.size(); ++space) load.add(space, scope.accounts[space].used);
    return false;
  });
  return load;
}

void check_room(Transaction& transaction, const Load& load, Scope& to, const Scope& common) {
  for (size_t index = 0; index < load.spaces; ++index) {
    const auto space = static_cast<Space>(index);
    const uint64_t bytes = load.bytes[index];
    for (Scope* level = &to;; level = level->parent) {
      const Account& figures = account(*level, space);
      if (level == &common) break;
      recall_before_peak(transaction, *level, space, bytes);
      if (!bytes || figures.used + bytes <= figures.limit) continue;
      settle(transaction, *level);
      if (figures.used + bytes > figures.limit) throw Shortage{to.handle(), space, bytes, level->handle()};
    }
  }
}

// The common ancestor and the scopes above it see no change.
void transfer(const Load& load, Scope& from, Scope& to, const Scope& common) {
  for (size_t space = 0; space < load.spaces; ++space) {
    const uint64_t bytes = load.bytes[space];
    if (!bytes) continue;
    for (Scope* level = &from; level != &common; level = level->parent) {
      level->accounts[space].used -= bytes;
      level->accounts[space].granted -= bytes;
    }
    for (Scope* level = &to; level != &common; level = level->parent) {
      Account& figures = level->accounts[space];
      figures.used += bytes;
      figures.granted += bytes;
      figures.peak = std::max(figures.peak, figures.used);
    }
  }
}

void rehome(Node& top, Scope& from, Scope& to) {
  walk_members(top, [&](Node& node) {
    if (!node.is_scope()) {
      --from.accounts[index_of(node.space)].objects;
      ++to.accounts[index_of(node.space)].objects;
      node.home.store(&to, std::memory_order_release);
      return true;
    }
    Scope& scope = as_scope(node);
    from.children.remove(scope);
    to.children.append(scope);
    scope.parent = &to;
    walk_scopes(scope, [](Scope& each) { each.depth = each.parent->depth + 1; }, [](Scope&) {});
    return false;
  });
}

void move_now(Transaction& transaction, Handle handle, Handle new_owner) {
  Node& node = transaction.open(handle);
  Node& owner = transaction.open(new_owner);
  if (&node == &root_scope()) fail(TENURE_INVALID_ARGUMENT, "the process scope cannot be moved");
  Scope& from = transaction.lock(node.is_scope() ? *as_scope(node).parent : node.scope());
  Scope& to = owner.scope();
  if (node.owner == &owner) return;
  refuse_cycle(transaction, node, owner);
  if (&from != &to) {
    if (to.sealed) refuse_sealed(to);
    const Scope& common = common_ancestor(transaction, &from, &to);
    const Load load = weigh(transaction, node);
    check_room(transaction, load, to, common);

    transfer(load, from, to, common);
    rehome(node, from, to);
  }
  node.owner->members.remove(node);
  owner.members.append(node);
  node.owner = &owner;
}

}  // namespace

void move(Handle handle, Handle owner) {
  with_recovery([&] { transact([&](Transaction& transaction) { move_now(transaction, handle, owner); }); });
}

}  // namespace tenure::lifetime
