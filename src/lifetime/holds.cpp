#include <deque>
#include <unordered_map>

#include "base/text.hpp"
#include "lifetime/lease.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

// A breadth-first search along retains or against them, one edge at a time.
class Search {
 public:
  Search(Node& start, bool along) : along_(along), from_{{&start, nullptr}}, edge_(first_edge(start)) {}

  // False when there is nothing more to reach.
  bool step(Transaction& transaction) {
    for (; !edge_; frontier_.pop_front()) {
      if (frontier_.empty()) return false;
      edge_ = first_edge(*frontier_.front());
    }
    Node* near = along_ ? edge_->holder : edge_->target.load();
    Node* far = along_ ? edge_->target.load() : edge_->holder;
    edge_ = along_ ? edge_->on_holder.next : edge_->on_target.next;
    if (far && from_.emplace(far, near).second) {
      transaction.lock_home(*far);
      frontier_.push_back(far);
    }
    return true;
  }

  // From the start to `node`, or empty if that is not reached yet.
  std::vector<Node*> path_to(Node& node) const {
    std::vector<Node*> path;
    for (Node* at = from_.contains(&node) ? &node : nullptr; at; at = from_.at(at)) path.push_back(at);
    std::ranges::reverse(path);
    return path;
  }

 private:
  Hold* first_edge(const Node& node) const { return along_ ? node.targets.first() : node.holders.first(); }

  bool along_;
  std::unordered_map<Node*, Node*> from_;
  std::deque<Node*> frontier_;
  Hold* edge_;
};

// The chain of retains from `from` to `to`, or empty. Searching from both ends costs only twice the smaller side.
std::vector<Node*> find_chain(Transaction& transaction, Node& from, Node& to) {
  if (&from == &to) return {&from};
  if (from.targets.empty() || to.holders.empty()) return {};
  Search forward(from, true);
  Search backward(to, false);
  while (forward.step(transaction) && backward.step(transaction)) {
    if (std::vector<Node*> path = forward.path_to(to); !path.empty()) return path;
    if (std::vector<Node*> path = backward.path_to(from); !path.empty()) return {path.rbegin(), path.rend()};
  }
  return {};
}

[[noreturn]] void refuse_cycle(const Node& holder, const std::vector<Node*>& chain) {
  constexpr size_t kShownAtEachEnd = 10;
  Report report{"this retain would close a cycle: " + label(holder)};
  for (size_t at = 0; at < chain.size(); ++at) {
    if (at == kShownAtEachEnd && chain.size() > 2 * kShownAtEachEnd) {
      report.text += strf(" -> ({} more)", with_commas(chain.size() - 2 * kShownAtEachEnd));
      at = chain.size() - kShownAtEachEnd;
    }
    report.text += " -> " + label(*chain[at]);
    report.entries.push_back(entry_of(*chain[at], TENURE_ROLE_RETAINS));
  }
  throw Failure(TENURE_WOULD_CYCLE, std::move(report));
}

// A retain is on both lists, so the shorter one bounds the search.
Hold* find_retain(const Node& holder, const Node& target) {
  Hold* out = holder.targets.first();
  for (Hold* in = target.holders.first(); in && out; in = in->on_target.next, out = out->on_holder.next) {
    if (in->holder == &holder && !in->permanent) return in;
    if (out->target == &target && !out->permanent) return out;
  }
  return nullptr;
}

void begin_watched(const LeaseRequest& request, Lease& made) {
  try {
    made.payload->begin_lease(request, made);
  } catch (...) {
    finish_lease(made.handle);
    throw;
  }
}

[[gnu::noinline]] bool end_watched(const Hold& hold, Handle lease) {
  const LeaseRequest request = hold.request;
  Payload* payload = hold.target.load()->payload;
  return request.watcher ? request.watcher->end_lease(request, lease, payload) : payload->end_lease(request, lease);
}

}  // namespace

void retain(Handle holder, Handle target) {
  transact([&](Transaction& transaction) {
    Node& from = transaction.open_object(holder);
    Node& to = transaction.open_object(target);
    if (const std::vector<Node*> chain = find_chain(transaction, to, from); !chain.empty()) refuse_cycle(from, chain);
    add_hold(&from, to, to.scope());
  });
}

void unretain(Handle holder, Handle target) {
  DestructionQueue queue;
  transact([&](Transaction& transaction) {
    const Node* from = transaction.find(Transaction::of_kind(holder, Node::kKind));
    const Node* to = transaction.find(Transaction::of_kind(target, Node::kKind));
    if (!from || !to) Transaction::refuse(holder, nullptr);
    // A destructor that is under way may be using the target.
    if (from->state > State::kHeld) Transaction::refuse(holder, from);
    Hold* hold = find_retain(*from, *to);
    if (!hold) fail(TENURE_INVALID_ARGUMENT, strf("{} has no retain on {} to take back", label(*from), label(*to)));
    drop_hold(*hold, queue);
  });
  queue.run();
}

Lease lease(Handle object, const LeaseRequest& request) {
  Lease made;
  const bool watched = transact([&](Transaction& transaction) {
    Node& node = transaction.open_object(object);
    const bool watches = node.payload && node.payload->watches_leases && request.accesses;
    if (request.stream != Stream::kNone && !watches && !request.watcher)
      fail(TENURE_INVALID_ARGUMENT, "this object knows no streams");
    Hold& hold = add_hold(nullptr, node, node.scope());
    hold.request = request;
    hold.watched = watches || request.watcher;
    made = {hold.handle(), node.address, node.bytes, node.space, node.payload};
    return watches;
  });
  if (watched) begin_watched(request, made);
  return made;
}

tenure_status release(Handle lease) {
  if (try_release(lease)) return TENURE_OK;
  DestructionQueue queue;
  const Hold* watched = nullptr;
  const bool ended = transact([&](Transaction& transaction) {
    Hold* hold = transaction.find_lease(lease);
    if (!hold || hold->released) return false;
    if (hold->permanent) fail(TENURE_INVALID_ARGUMENT, "this lease ends when the engine frees its last block");
    if (hold->watched && !is_parents_device_memory(*hold->target)) {
      hold->released = true;
      watched = hold;
    } else {
      drop_hold(*hold, queue);
    }
    return true;
  });
  if (watched && end_watched(*watched, lease)) finish_lease(lease);
  queue.run();
  return ended ? TENURE_OK : TENURE_ALREADY_CLOSED;
}

void finish_lease(Handle lease) {
  DestructionQueue queue;
  transact([&](Transaction& transaction) {
    if (Hold* hold = transaction.find_lease(lease)) drop_hold(*hold, queue);
  });
  queue.run();
}

}  // namespace tenure::lifetime
