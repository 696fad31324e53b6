// Destroys what is closed and unheld: outside every lock, without recursion and without allocating.
#pragma once

#include "lifetime/transaction.hpp"

namespace tenure::lifetime {

// What one thread has to destroy. A transaction fills it in its last step, and the caller then runs it.
class DestructionQueue {
 public:
  // Closes an open node. The last to be added goes first.
  void close(Node& node) {
    node.state = node.held() ? State::kQueued : State::kDestroying;
    push(node);
  }

  // Call it after taking a hold, or a scope's member, away.
  void add_if_free(Node& node) {
    if (node.state != State::kHeld || node.held()) return;
    node.state = State::kDestroying;
    push(node);
  }

  // Throws TENURE_DESTRUCTOR_FAILED, after all have run, if one did.
  void run() {
    if (first_) run_all();
  }

  // For a node whose executor has called back.
  void run_posted(Node& node);

 private:
  struct Failures;

  void push(Node& node) {
    node.next = first_;
    first_ = &node;
  }
  Node& pop() {
    auto& node = static_cast<Node&>(*first_);
    first_ = node.next;
    return node;
  }
  void run_all(const Node* posted = nullptr);
  void hand_over_to(DestructionQueue& outer);
  void post(Node& node);
  void destroy_payload(Node& node, Failures& failures);
  void remove_object(Transaction& transaction, Node& node);
  void remove_scope(Transaction& transaction, Scope& scope);

  Slot* first_ = nullptr;
};

bool inside_destructor();

// Ends a retain or a lease. Both ends are locked.
inline void drop_hold(Hold& hold, DestructionQueue& queue) {
  Node& target = *hold.target.load(std::memory_order_relaxed);
  target.holders.remove(hold);
  if (hold.holder) hold.holder->targets.remove(hold);
  target.scope().spare_holds.recycle(hold, hold.target);
  queue.add_if_free(target);
}

// Starts one. `home` is the target's scope, and this cannot fail if that has a slot ready from a `peek`.
[[gnu::always_inline]] inline Hold& add_hold(Node* holder, Node& target, Scope& home) {
  Hold& hold = home.spare_holds.peek();
  home.spare_holds.pop();
  hold.holder = holder;
  hold.permanent = hold.watched = hold.released = false;
  hold.target.store(&target, std::memory_order_release);
  target.holders.append(hold);
  if (holder) holder->targets.append(hold);
  return hold;
}

}  // namespace tenure::lifetime
