// Locks whichever scopes an operation turns out to need, in any order.
//
// There is no deadlock, because only one transaction at a time, the privileged one, may wait for a lock while it has
// another. Any other gives up and starts again with the privilege. So a body first locks, checks and allocates, and
// only then changes things, by steps that cannot fail. It runs none of the host's code.
#pragma once

#include "lifetime/graph.hpp"

namespace tenure::lifetime {

inline bool try_lock(Scope& scope, const void* locker) {
  const void* nobody = nullptr;
  return scope.locker.compare_exchange_strong(nobody, locker, std::memory_order_acquire, std::memory_order_relaxed);
}

// One scope's lock, if it is free right now.
class QuickLock {
 public:
  explicit QuickLock(Scope& scope) : locked_(try_lock(scope, &scope) ? &scope : nullptr) {}
  QuickLock(const QuickLock&) = delete;
  ~QuickLock() {
    if (locked_) locked_->locker.store(nullptr, std::memory_order_release);
  }
  explicit operator bool() const { return locked_; }

 private:
  Scope* locked_;
};

class Transaction {
 public:
  struct Retry {};

  Transaction() = default;
  Transaction(const Transaction&) = delete;
  [[gnu::always_inline]] ~Transaction() {
    for (Scope* scope = locked_; scope;) {
      Scope* next = scope->next_locked;
      scope->locker.store(nullptr, std::memory_order_release);
      scope = next;
    }
    if (privileged_) drop_privilege();
  }

  // Only before the first lock.
  void take_privilege();

  [[gnu::always_inline]] Scope& lock(Scope& scope) {
    if (locked_ && scope.locker.load(std::memory_order_relaxed) == this) return scope;
    if (!try_lock(scope, this)) wait_for(scope);
    scope.next_locked = locked_;
    locked_ = &scope;
    return scope;
  }

  // Locks the scope that guards a node. False if the slot is free.
  [[gnu::always_inline]] bool lock_home(const Node& node) {
    // A move may change the home until we have its lock.
    while (Scope* home = node.home.load(std::memory_order_acquire)) {
      lock(*home);
      if (node.home.load(std::memory_order_acquire) == home) return true;
    }
    return false;
  }

  void lock_subtree(Scope& top);
  void lock_ancestors(Scope& scope);

  // The locked scope or object, or null if it is destroyed.
  [[gnu::always_inline]] Node* find(Handle handle) {
    Node* node = kind_of(handle) == Node::kKind    ? slot_table<Node>.find(handle)
                 : kind_of(handle) == Scope::kKind ? slot_table<Scope>.find(handle)
                                                   : nullptr;
    const uint32_t generation = generation_of(handle);
    if (node && node->current() == generation && lock_home(*node) && node->current() == generation) return node;
    require_stale(handle, node, "a scope or an object");
    return nullptr;
  }

  // The same, for what must be open.
  [[gnu::always_inline]] Node& open(Handle handle) {
    Node* node = find(handle);
    if (!node || !is_usable(*node)) refuse(handle, node);
    return *node;
  }
  [[gnu::always_inline]] Node& open_object(Handle handle) { return open(of_kind(handle, Node::kKind)); }
  Scope& open_scope(Handle handle) { return as_scope(open(of_kind(handle, Scope::kKind))); }

  // The lease, with its object locked, or null if it has ended.
  [[gnu::always_inline]] Hold* find_lease(Handle handle) {
    Hold* hold = kind_of(handle) == Hold::kKind ? slot_table<Hold>.find(handle) : nullptr;
    const uint32_t generation = generation_of(handle);
    if (hold && hold->current() == generation) {
      const Node* target = hold->target.load(std::memory_order_acquire);
      if (target && lock_home(*target) && hold->target.load(std::memory_order_acquire) == target &&
          hold->current() == generation && !hold->holder) {
        return hold;
      }
    }
    require_stale(handle, hold, "a lease");
    return nullptr;
  }

  static Handle of_kind(Handle handle, uint32_t kind) {
    if (kind_of(handle) != kind) reject(handle, kind == Scope::kKind ? "a scope" : "an object");
    return handle;
  }

  // Says why `node`, which `find` returned, cannot be used.
  [[noreturn]] static void refuse(Handle handle, const Node* node);

 private:
  [[gnu::cold]] void wait_for(Scope& scope);
  static void drop_privilege();
  static void require_stale(Handle handle, const Slot* slot, const char* wanted);
  [[noreturn]] static void reject(Handle handle, const char* wanted);

  Scope* locked_ = nullptr;
  bool privileged_ = false;
};

// For a body that locks much, and would probably have to start again.
template <class Body>
[[gnu::noinline]] auto transact_privileged(Body body) {
  Transaction transaction;
  transaction.take_privilege();
  return body(transaction);
}

// Runs `body(Transaction&)`, once or twice.
template <class Body>
[[gnu::always_inline]] inline auto transact(Body body) {
  try {
    Transaction transaction;
    return body(transaction);
  } catch (const Transaction::Retry&) {
  }
  return transact_privileged(body);
}

// Take and drop every lock of the graph, around fork.
void freeze_graph();
void thaw_graph(bool in_child);

}  // namespace tenure::lifetime
