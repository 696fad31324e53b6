// The registry's data, private to this layer. Each scope has a lock, which guards the scope, the objects in it and the
// holds on them. A scope's place among its owner's members is guarded by its parent's lock.
#pragma once

#include "lifetime/intrusive_list.hpp"
#include "lifetime/payload.hpp"
#include "lifetime/slots.hpp"

namespace tenure::lifetime {

class Allocator;
struct Node;
struct Scope;

// A retain, or with no holder a lease. A retain changes only under the locks of both its ends.
struct alignas(64) Hold : Slot {
  static constexpr uint32_t kKind = TENURE_KIND_LEASE;

  std::atomic<Node*> target{nullptr};  // null while the slot is free
  Node* holder = nullptr;
  Links<Hold> on_target;
  Links<Hold> on_holder;
  LeaseRequest request;
  bool permanent = false;  // a retain that cannot be taken back, or the lease of a credit line
  bool watched = false;    // a lease whose end the payload must hear of
  bool released = false;   // a lease that only its payload still keeps
};

enum class State : uint8_t {
  kOpen,
  kQueued,      // closed; the thread that closed it will look at its holds when its turn comes
  kHeld,        // closed; whoever drops its last hold destroys it
  kDestroying,  // closed and unheld; one thread has the duty to destroy it
  kPosted,      // waits for its executor
};

// An object, or the common part of a scope.
struct alignas(64) Node : Slot {
  static constexpr uint32_t kKind = TENURE_KIND_OBJECT;

  bool is_scope() const { return id >> kIndexBits == TENURE_KIND_SCOPE; }
  Scope& scope() const { return *home.load(std::memory_order_relaxed); }
  // A scope outlives its members, since it keeps their accounts. An object does not wait for its parts.
  bool held() const { return !holders.empty() || acquiring || (is_scope() && !members.empty()); }
  std::string_view type_name() const { return type.empty() ? std::string_view("buffer") : type; }

  std::atomic<Scope*> home{nullptr};  // whose lock guards it: a scope's is itself; null while the slot is free
  IntrusiveList<Hold, &Hold::on_target> holders;
  void* address = nullptr;
  uint64_t bytes = 0;
  Payload* payload = nullptr;
  State state = State::kOpen;
  Space space = Space::kHost;
  Accuracy accuracy = Accuracy::kExact;
  bool acquiring = false;  // charged, but still without its storage
  uint32_t fork_epoch = 0;

  Allocator* allocator = nullptr;
  Node* owner = nullptr;
  Links<Node> on_owner;
  IntrusiveList<Node, &Node::on_owner> members;
  IntrusiveList<Hold, &Hold::on_holder> targets;
  StackId site = StackId::kUnknown;
  bool young = false;  // no snapshot has seen it
  bool is_reservation = false;
  bool has_credit = false;  // some of its bytes may be unused; see credit.hpp
  std::string name;
  std::string type;
};

// One scope's figures for one space; see budget.hpp.
struct alignas(64) Account {
  uint64_t used = 0;     // its own objects' bytes, and what its children were granted
  uint64_t granted = 0;  // what its parent counts for it; at least `used`
  uint64_t peak = 0;
  uint64_t earlier_peak = 0;  // before the latest charge
  uint64_t limit = kUnlimited;
  uint64_t objects = 0;  // its own
  const void* last_thread = nullptr;
  uint32_t collisions = 0;  // how often it came to its parent after another thread
};

struct Scope : Node {
  static constexpr uint32_t kKind = TENURE_KIND_SCOPE;

  std::atomic<const void*> locker{nullptr};
  Scope* next_locked = nullptr;
  SlotCache<Hold, 32> spare_holds;
  SlotCache<Node, 64> spare_nodes;
  SlotCache<Scope, 4> spare_scopes;
  std::vector<Account> accounts;  // by space, as far as it has used any
  uint64_t made = 0;              // objects so far, with those of its destroyed children
  Handle keeper = Handle::kNull;
  Scope* parent = nullptr;
  Links<Scope> on_parent;
  IntrusiveList<Scope, &Scope::on_parent> children;
  uint32_t depth = 0;
  uint32_t credit_lines = 0;  // the objects in it and below it that have credit
  bool sealed = false;
  bool closing = false;  // refunds stop here until the close is over, which keeps a deep tree's close linear
};

// How many forks lie between the first process and this one.
constinit inline uint32_t current_fork_epoch = 0;
inline bool is_parents_device_memory(const Node& node) {
  return node.space != Space::kHost && node.fork_epoch != current_fork_epoch;
}

inline bool is_usable(const Node& node) {
  return node.state == State::kOpen && !node.acquiring && !is_parents_device_memory(node);
}

inline uint32_t public_state(const Node& node) {
  if (node.state == State::kOpen) return TENURE_STATE_OPEN;
  return node.held() ? TENURE_STATE_HELD : TENURE_STATE_DESTROYING;
}

Scope& root_scope();

inline Scope& as_scope(Node& node) { return static_cast<Scope&>(node); }

// Visits `top` and then, wherever `visit` returns true, the members: oldest first, without recursion.
// `visit` must lock a scope before it returns true for it.
template <class Visit>
void walk_members(Node& top, Visit visit) {
  for (Node* node = &top;;) {
    if (visit(*node) && !node->members.empty()) {
      node = node->members.first();
      continue;
    }
    while (node != &top && !node->on_owner.next) node = node->owner;
    if (node == &top) return;
    node = node->on_owner.next;
  }
}

// Visits the scopes from `top` down: `enter` before a scope's children, and `leave` after them.
template <class Enter, class Leave>
void walk_scopes(Scope& top, Enter enter, Leave leave) {
  for (Scope* scope = &top;;) {
    enter(*scope);
    if (!scope->children.empty()) {
      scope = scope->children.first();
      continue;
    }
    for (;; scope = scope->parent) {
      leave(*scope);
      if (scope == &top) return;
      if (scope->on_parent.next) break;
    }
    scope = scope->on_parent.next;
  }
}

}  // namespace tenure::lifetime
