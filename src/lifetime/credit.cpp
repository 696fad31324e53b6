#include "lifetime/credit.hpp"

#include "lifetime/budget.hpp"
#include "lifetime/container.hpp"
#include "lifetime/destruction.hpp"
#include "lifetime/lifetime.hpp"

namespace tenure::lifetime {

CreditLine& draw(Handle object, Space space, uint64_t bytes) {
  check_size(bytes);
  refresh_container_budget(space, bytes);
  return *transact([&](Transaction& transaction) {
    Node& node = transaction.open_object(object);
    Scope& scope = node.scope();
    const bool gets_credit = space == Space::kHost;
    // A recall in the course of the charge locks them too.
    if (gets_credit && !node.has_credit) transaction.lock_ancestors(scope);
    scope.spare_holds.peek();
    charge(transaction, scope, space, bytes);

    CreditLine& line = line_of(node);
    if (!line.node) line.node = &node;  // a recall in another scope reads it
    if (!node.bytes) {
      line.hold = &add_hold(nullptr, node, scope);
      line.hold->request = {.accesses = false};
      line.hold->permanent = line.hold->watched = true;
    }
    node.bytes += bytes;
    if (gets_credit && !node.has_credit) grant_credit(node);
    return &line;
  });
}

void repay(Handle object, uint64_t bytes, bool never_came) {
  DestructionQueue queue;
  transact([&](Transaction& transaction) {
    Node& node = *transaction.find(object);
    lock_for_refund(transaction, node.scope(), node.space, bytes);
    if (never_came) forget_peak(transaction, node.scope(), node.space, bytes);
    refund(node.scope(), node.space, bytes);
    node.bytes -= bytes;
    if (!node.bytes) drop_hold(*line_of(node).hold, queue);
  });
  queue.run();
}

}  // namespace tenure::lifetime
