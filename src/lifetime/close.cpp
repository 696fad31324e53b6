#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/destruction.hpp"
#include "lifetime/incidents.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/reaper.hpp"
#include "lifetime/waiting.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

// The first walk takes the locks, so that the second closes everything in one step. What is under a closed node is
// closed already.
void close_subtree(Transaction& transaction, Node& top, bool with_top, DestructionQueue& queue) {
  walk_members(top, [&](Node& node) {
    if (node.is_scope()) transaction.lock(as_scope(node));
    recall_credit(transaction, node);
    return node.state == State::kOpen;
  });
  const bool defers_refunds = with_top && top.is_scope();
  walk_members(top, [&](Node& node) {
    if (node.state != State::kOpen || (!with_top && node.handle() == top.scope().keeper)) return false;
    if (defers_refunds && node.is_scope()) as_scope(node).closing = true;
    if (with_top || &node != &top) queue.close(node);
    return true;
  });
}

bool is_gone(const Node& node, Handle handle) { return node.current() != generation_of(handle); }

// Closes it if it is open and `agrees(transaction, node)`.
template <class Agrees>
tenure_status close_if(Handle handle, Agrees agrees) {
  DestructionQueue queue;
  const Node* closed = transact([&](Transaction& transaction) -> Node* {
    Node* node = transaction.find(handle);
    if (!node || node->state != State::kOpen || !agrees(transaction, *node)) return nullptr;
    if (is_parents_device_memory(*node)) Transaction::refuse(handle, node);
    if (!node->is_scope() && node->members.empty()) {
      recall_credit(transaction, *node);
      queue.close(*node);
    } else if (node->is_scope() && !as_scope(*node).parent) {
      fail(TENURE_INVALID_ARGUMENT, "the process scope cannot be closed");
    } else {
      close_subtree(transaction, *node, true, queue);
    }
    return node;
  });
  if (!closed) return TENURE_ALREADY_CLOSED;

  const auto finish = [&] {
    if (!closed->is_scope() || is_gone(*closed, handle)) return;
    transact([&](Transaction& transaction) {
      if (Node* node = transaction.find(handle)) finish_closing(transaction, as_scope(*node));
    });
  };
  try {
    queue.run();
  } catch (...) {
    finish();
    throw;
  }
  finish();
  return is_gone(*closed, handle) ? TENURE_RELEASED : TENURE_HELD;
}

void close_as_leak(Handle handle) {
  close_if(handle, [](Transaction& transaction, Node& node) {
    Scope* scope = node.is_scope() ? as_scope(node).parent : &node.scope();
    if (scope != &root_scope()) return false;
    transaction.lock(*scope);
    if (node.owner != scope) return false;
    // With these locks the close cannot start again, and so count the leak twice.
    walk_members(node, [&](Node& member) { return transaction.lock_home(member); });
    if (node.is_scope()) settle(transaction, as_scope(node));
    recall_credit(transaction, node);
    record_leak(entry_of(node, TENURE_ROLE_SUBJECT));
    return true;
  });
}

}  // namespace

tenure_status close(Handle handle) {
  return close_if(handle, [](Transaction&, Node&) { return true; });
}

tenure_status close_members(Handle owner) {
  DestructionQueue queue;
  transact([&](Transaction& transaction) { close_subtree(transaction, transaction.open(owner), false, queue); });
  queue.run();
  return transact([&](Transaction& transaction) {
    const Node* node = transaction.find(owner);
    return !node || node->members.empty() ? TENURE_RELEASED : TENURE_HELD;
  });
}

void unload(Handle handle, Duration timeout) {
  if (inside_destructor()) fail(TENURE_IN_DESTRUCTOR, "a destructor cannot unload, since it might wait for itself");
  std::exception_ptr failed_destructor;
  try {
    close(handle);
  } catch (const Failure& failure) {
    if (failure.status != TENURE_DESTRUCTOR_FAILED) throw;
    failed_destructor = std::current_exception();
  }
  const auto gone = [&] { return state_of(handle) == TENURE_STATE_DESTROYED; };
  if (!gone()) drain_reaper();
  wait_until(gone, timeout);
  for (size_t space = 0; space < kSpaceCount; ++space) trim(static_cast<Space>(space));
  if (Report report = why(handle); report.entries[0].state != TENURE_STATE_DESTROYED) {
    report.text = strf("not unloaded after {}: {}", format_time(timeout), report.text);
    throw Failure(TENURE_STILL_HELD, std::move(report));
  }
  if (failed_destructor) std::rethrow_exception(failed_destructor);
}

void run_destructor(Handle object) {
  Node* posted = transact([&](Transaction& transaction) {
    Node* node = transaction.find(Transaction::of_kind(object, Node::kKind));
    if (!node) Transaction::refuse(object, node);
    if (node->state != State::kPosted) fail(TENURE_INVALID_ARGUMENT, label(*node) + " is not waiting for its executor");
    node->state = State::kDestroying;
    return node;
  });
  DestructionQueue().run_posted(*posted);
}

void abandon(Handle handle) {
  if (state_of(handle) != TENURE_STATE_OPEN) return;
  if (kind_of(handle) == Hold::kKind) {
    post_to_reaper([handle] { release(handle); });
  } else {
    post_to_reaper([handle] { close_as_leak(handle); });
  }
}

}  // namespace tenure::lifetime
