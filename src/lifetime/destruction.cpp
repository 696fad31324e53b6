#include "lifetime/destruction.hpp"

#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/incidents.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

// A destructor that closes something expects it gone on return. Past this depth, the stack matters more.
constexpr unsigned kMaxNesting = 16;

struct Nesting {
  unsigned depth = 0;
  DestructionQueue* innermost = nullptr;
};
constinit thread_local Nesting nesting;

template <class Call>
void call_host(DestructionQueue& queue, Call call) {
  struct Restore {
    Nesting outer = nesting;
    ~Restore() { nesting = outer; }
  } restore;
  nesting = {restore.outer.depth + 1, &queue};
  call();
}

}  // namespace

struct DestructionQueue::Failures {
  void add(const Node& node, const char* cause) noexcept {
    ++count;
    try {
      if (first.empty()) first = strf("the destructor of {} failed: {}", label(node), printable(cause));
      record_failed_destructor(node.type_name(), node.site, cause);
    } catch (const std::bad_alloc&) {
    }
  }

  uint64_t count = 0;
  std::string first;
};

bool inside_destructor() { return nesting.depth > 0; }

void DestructionQueue::run_posted(Node& node) {
  push(node);
  run_all(&node);
}

void DestructionQueue::run_all(const Node* posted) {
  Failures failures;
  while (first_) {
    Node& node = pop();
    // Nobody else changes the state of a node that is in this list.
    if (node.state == State::kQueued && !transact([&](Transaction& transaction) {
          transaction.lock_home(node);
          node.state = node.held() ? State::kHeld : State::kDestroying;
          return node.state == State::kDestroying;
        })) {
      continue;
    }
    if (node.is_scope()) {
      transact([&](Transaction& transaction) { remove_scope(transaction, as_scope(node)); });
      continue;
    }
    if (is_parents_device_memory(node)) {
      // Only the books are closed: the driver is the parent's.
    } else if (node.allocator) {
      node.allocator->deallocate(node.address, node.bytes);
    } else if (node.payload) {
      if (nesting.depth >= kMaxNesting && &node != posted) {
        push(node);
        hand_over_to(*nesting.innermost);
        break;
      }
      if (node.payload->executor && &node != posted) {
        post(node);
        continue;
      }
      destroy_payload(node, failures);
    }
    posted = nullptr;
    transact([&](Transaction& transaction) { remove_object(transaction, node); });
  }
  if (failures.count == 0) return;
  if (failures.count > 1) failures.first += strf("; so did {} more", with_commas(failures.count - 1));
  fail(TENURE_DESTRUCTOR_FAILED, failures.first);
}

void DestructionQueue::hand_over_to(DestructionQueue& outer) {
  Slot* last = first_;
  while (last->next) last = last->next;
  last->next = outer.first_;
  outer.first_ = first_;
  first_ = nullptr;
}

void DestructionQueue::post(Node& node) {
  // Copied first: once it is posted, the node can go at any moment.
  const tenure_executor executor = node.payload->executor;
  void* context = node.payload->context;
  const Handle handle = node.handle();
  transact([&](Transaction& transaction) {
    transaction.lock_home(node);
    node.state = State::kPosted;
  });
  try {
    call_host(*this, [&] { executor(static_cast<tenure_handle>(handle), context); });
  } catch (...) {
    // It stays posted, where `why` shows it: the wrong thread could do worse than a leak.
  }
}

void DestructionQueue::destroy_payload(Node& node, Failures& failures) {
  call_host(*this, [&] {
    try {
      node.payload->destroy();
    } catch (const std::exception& error) {
      failures.add(node, error.what());
    } catch (...) {
      failures.add(node, "it threw an exception");
    }
    delete node.payload;
  });
}

void DestructionQueue::remove_object(Transaction& transaction, Node& node) {
  transaction.lock_home(node);
  Scope& scope = node.scope();
  for (const Hold& hold : node.targets) transaction.lock_home(*hold.target.load(std::memory_order_relaxed));
  lock_for_refund(transaction, scope, node.space, node.bytes);

  refund(scope, node.space, node.bytes);
  --scope.accounts[index_of(node.space)].objects;
  while (Hold* hold = node.targets.first()) drop_hold(*hold, *this);
  while (Node* part = node.members.first()) {
    node.members.remove(*part);
    scope.members.append(*part);
    part->owner = &scope;
  }
  node.owner->members.remove(node);
  scope.spare_nodes.recycle(node, node.home);
  add_if_free(scope);
}

void DestructionQueue::remove_scope(Transaction& transaction, Scope& scope) {
  Scope& parent = transaction.lock(*transaction.lock(scope).parent);
  for (size_t space = 0; space < scope.accounts.size(); ++space) {
    lock_for_refund(transaction, parent, static_cast<Space>(space), scope.accounts[space].granted);
  }

  for (size_t space = 0; space < scope.accounts.size(); ++space) {
    refund(parent, static_cast<Space>(space), scope.accounts[space].granted);
  }
  parent.made += scope.made;
  parent.children.remove(scope);
  scope.owner->members.remove(scope);
  scope.spare_scopes.clear();
  parent.spare_scopes.recycle(scope, scope.home);
  add_if_free(parent);
}

}  // namespace tenure::lifetime
