// Sets and reads a scope's budget. The process scope's may follow the container.
#include "lifetime/budget.hpp"
#include "lifetime/container.hpp"
#include "lifetime/lifetime.hpp"

namespace tenure::lifetime {

void set_budget(Handle handle, Space space, uint64_t bytes) {
  const bool process_host = handle == process_scope() && space == Space::kHost;
  if (bytes == TENURE_FOLLOW_CONTAINER) {
    if (!process_host) fail(TENURE_INVALID_ARGUMENT, "only the process scope's host budget can follow the container");
    return follow_container();
  }
  transact([&](Transaction& transaction) {
    Scope& scope = transaction.open_scope(handle);
    settle(transaction, scope);
    account(scope, space).limit = bytes;
    if (process_host) stop_following_container();
  });
}

Usage usage(Handle handle, Space space) {
  if (handle == process_scope()) refresh_container_budget(space, kUnlimited);
  return transact([&](Transaction& transaction) {
    Node* node = transaction.find(Transaction::of_kind(handle, Scope::kKind));
    if (!node) Transaction::refuse(handle, node);
    Scope& scope = as_scope(*node);
    settle(transaction, scope);
    uint64_t count = 0;
    const auto add = [&](Scope& each) {
      if (index_of(space) < each.accounts.size()) count += each.accounts[index_of(space)].objects;
    };
    walk_scopes(scope, add, [](Scope&) {});
    const Account& figures = account(scope, space);
    return Usage{count, figures.used, figures.peak, figures.limit};
  });
}

}  // namespace tenure::lifetime
