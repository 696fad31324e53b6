// Leases are the most frequent calls, and cost little more than a function call. So the C ABI inlines them.
#pragma once

#include "lifetime/destruction.hpp"
#include "lifetime/lifetime.hpp"

namespace tenure::lifetime {

// The common case of `lease`, which passes its result to `accept`. False if the full call is needed.
template <class Accept>
[[gnu::always_inline]] inline bool try_lease(Handle object, StackId site, bool writes, Accept accept) {
  Node* node = kind_of(object) == Node::kKind ? slot_table<Node>.find(object) : nullptr;
  Scope* home = node ? node->home.load(std::memory_order_acquire) : nullptr;
  if (!home) return false;
  const QuickLock lock(*home);
  if (!lock || node->home.load(std::memory_order_acquire) != home || node->current() != generation_of(object) ||
      !is_usable(*node) || (node->payload && node->payload->watches_leases) || home->spare_holds.empty()) {
    return false;
  }
  Hold& hold = add_hold(nullptr, *node, *home);
  hold.request.site = site;
  hold.request.writes = writes;
  hold.request.stream = Stream::kNone;
  accept(Lease{hold.handle(), node->address, node->bytes, node->space, node->payload});
  return true;
}

// The common case of `release`. False if the full call is needed.
[[gnu::always_inline]] inline bool try_release(Handle lease) {
  Hold* hold = kind_of(lease) == Hold::kKind ? slot_table<Hold>.find(lease) : nullptr;
  Node* node = hold ? hold->target.load(std::memory_order_acquire) : nullptr;
  Scope* home = node ? node->home.load(std::memory_order_acquire) : nullptr;
  if (!home) return false;
  const QuickLock lock(*home);
  if (!lock || node->home.load(std::memory_order_acquire) != home ||
      hold->target.load(std::memory_order_acquire) != node || hold->current() != generation_of(lease) || hold->holder ||
      hold->watched || node->state != State::kOpen) {
    return false;
  }
  node->holders.remove(*hold);
  home->spare_holds.recycle(*hold, hold->target);
  return true;
}

}  // namespace tenure::lifetime
