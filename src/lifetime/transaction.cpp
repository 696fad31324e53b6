#include "lifetime/transaction.hpp"

#include <thread>

#include "base/cpu.hpp"
#include "base/text.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr unsigned kSpins = 200;
constexpr unsigned kYields = 20;

constinit std::mutex privilege;
Transaction* frozen = nullptr;
alignas(Transaction) char frozen_storage[sizeof(Transaction)];

const Slot* slot_of(Handle handle) {
  switch (kind_of(handle)) {
    case Scope::kKind:
      return slot_table<Scope>.find(handle);
    case Node::kKind:
      return slot_table<Node>.find(handle);
    case Hold::kKind:
      return slot_table<Hold>.find(handle);
    default:
      return nullptr;
  }
}

[[noreturn]] void reject_forged(Handle handle) {
  if (handle == Handle::kNull) fail(TENURE_INVALID_HANDLE, "the handle is null");
  fail(TENURE_INVALID_HANDLE, strf("{:#x} is not a handle that tenure gave out", static_cast<uint64_t>(handle)));
}

}  // namespace

void Transaction::take_privilege() {
  privilege.lock();
  privileged_ = true;
}

void Transaction::drop_privilege() { privilege.unlock(); }

// Unlocking is a plain store, which halves the cost of a lease, so there is nobody to wake a waiter: it polls.
void Transaction::wait_for(Scope& scope) {
  for (unsigned tries = 0; scope.locker.load(std::memory_order_relaxed) || !try_lock(scope, this); ++tries) {
    if (tries < kSpins) {
      cpu::relax();
    } else if (locked_ && !privileged_) {
      privileged_ = privilege.try_lock();
      if (!privileged_) throw Retry{};
    } else if (tries < kSpins + kYields) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

void Transaction::lock_subtree(Scope& top) {
  walk_scopes(top, [&](Scope& scope) { lock(scope); }, [](Scope&) {});
}

void Transaction::lock_ancestors(Scope& scope) {
  for (Scope* level = &scope; level; level = level->parent) lock(*level);
}

void Transaction::require_stale(Handle handle, const Slot* slot, const char* wanted) {
  if (!slot) reject(handle, wanted);
  if (generation_of(handle) == 0 || generation_of(handle) >= slot->current()) reject_forged(handle);
}

void Transaction::reject(Handle handle, const char* wanted) {
  const Slot* slot = slot_of(handle);
  if (!slot || generation_of(handle) == 0 || generation_of(handle) > slot->current()) reject_forged(handle);
  constexpr const char* kKinds[] = {"", "a scope", "an object", "a lease"};
  fail(TENURE_WRONG_KIND, strf("this call needs {}, but the handle is that of {}", wanted, kKinds[kind_of(handle)]));
}

void Transaction::refuse(Handle handle, const Node* node) {
  if (!node) fail(TENURE_CLOSED, kind_of(handle) == Scope::kKind ? "the scope is closed" : "the object is closed");
  if (node->state != State::kOpen) fail(TENURE_CLOSED, label(*node) + " is closed");
  if (node->acquiring) fail(TENURE_BUSY, label(*node) + " is still being made");
  fail(TENURE_FORKED, strf("{} is {} memory of the parent process", label(*node), name_of(node->space)));
}

void freeze_graph() {
  frozen = new (frozen_storage) Transaction;
  frozen->take_privilege();
  // Free slots too: a thread with a stale handle can have one locked for a moment.
  for (uint32_t index = 0; index < slot_table<Scope>.size(); ++index) frozen->lock(*slot_table<Scope>.at(index));
  slot_table<Scope>.mutex().lock();
  slot_table<Node>.mutex().lock();
  slot_table<Hold>.mutex().lock();
}

void thaw_graph(bool in_child) {
  if (in_child) ++current_fork_epoch;
  slot_table<Hold>.mutex().unlock();
  slot_table<Node>.mutex().unlock();
  slot_table<Scope>.mutex().unlock();
  frozen->~Transaction();
}

}  // namespace tenure::lifetime
