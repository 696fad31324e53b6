// Charges bytes to a scope and its ancestors.
//
// A parent counts what it has granted to a child, not what the child uses. Usually the two are equal, and each charge
// goes up to the root. A scope that keeps meeting other threads at its parent is granted a little more than it uses,
// and from then on stays under its own lock. That slack is called in before any refusal and any reading, so budgets
// and live figures are exact; only the peaks of ancestors can include it.
#pragma once

#include "lifetime/credit_line.hpp"
#include "lifetime/transaction.hpp"

namespace tenure::lifetime {

// Goes off when the process scope's use of the host passes a mark. Every allocation reads it, so it is kept apart from
// whatever is written often.
struct alignas(64) UseAlarm {
  std::atomic<bool> raised{true};
  uint64_t mark = 0;  // guarded by the process scope's lock
};
inline constinit UseAlarm use_alarm;

// Locked `scope`. It allocates at a space's first use.
inline Account& account(Scope& scope, Space space) {
  if (scope.accounts.size() <= index_of(space)) [[unlikely]] {
    scope.accounts.resize(index_of(space) + 1);
  }
  return scope.accounts[index_of(space)];
}

// Of a node that has one.
inline CreditLine& line_of(const Node& node) { return static_cast<CreditLine&>(*node.payload); }
// Lets an open object keep credit. All its scope's ancestors are locked.
void grant_credit(Node& object);
// Each locks what it needs, and does nothing where no credit is out. The argument is locked.
void recall_credit(Transaction& transaction, Node& object);
void recall_credit_under(Transaction& transaction, Scope& top);

// Keeps credit out of the peak that `bytes` more would give the locked `scope`. True if there was some to recall.
inline bool recall_before_peak(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  if (!scope.credit_lines || space != Space::kHost) return false;
  const Account& figures = account(scope, space);
  if (figures.used + bytes <= figures.peak) return false;
  recall_credit_under(transaction, scope);
  return true;
}

// Locks what it needs, and then charges all levels or throws Shortage.
void charge(Transaction& transaction, Scope& scope, Space space, uint64_t bytes);

// The same in two steps. After `prepare_overdraft`, `overdraw` cannot fail, and ignores budgets.
void prepare_overdraft(Transaction& transaction, Scope& scope, Space space, uint64_t bytes);
void overdraw(Scope& scope, Space space, uint64_t bytes);

// Takes a charge whose memory the system then refused out of the peaks.
void forget_peak(Transaction& transaction, Scope& scope, Space space, uint64_t bytes);

// `refund` cannot fail, and needs the locks that `lock_for_refund` takes.
void lock_for_refund(Transaction& transaction, Scope& scope, Space space, uint64_t bytes);
void refund(Scope& scope, Space space, uint64_t bytes);

// Both it and its parent are locked.
void return_slack(Scope& scope);

// Locks the subtree and calls in the credit and slack below `top`, so that `used` is the live bytes at every level.
void settle(Transaction& transaction, Scope& top);

// Ends the `closing` of a subtree, and passes on the refunds that waited for that.
void finish_closing(Transaction& transaction, Scope& top);

}  // namespace tenure::lifetime
