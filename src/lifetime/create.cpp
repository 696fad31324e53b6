#include <utility>

#include "base/text.hpp"
#include "lifetime/allocator.hpp"
#include "lifetime/budget.hpp"
#include "lifetime/container.hpp"
#include "lifetime/destruction.hpp"
#include "lifetime/exhaustion.hpp"
#include "lifetime/lifetime.hpp"
#include "lifetime/wording.hpp"

namespace tenure::lifetime {
namespace {

constexpr uint64_t kMinAlignment = 64;

[[noreturn, gnu::cold]] void refuse_size(uint64_t bytes) {
  fail(TENURE_INVALID_ARGUMENT, strf("{} is more than the 2^56 that an object can have", plural(bytes, "byte")));
}

void check(const ObjectSpec& spec) {
  if (spec.bytes > kMaxObjectBytes) refuse_size(spec.bytes);
  if (spec.name.size() > kMaxNameLength || spec.type.size() > kMaxNameLength) {
    fail(TENURE_INVALID_ARGUMENT, "a name or a type can have at most 1,024 bytes");
  }
}

// Recycled slots keep their strings' storage, so this seldom allocates.
void assign(std::string& text, std::string_view value) {
  if (value.empty()) {
    text.clear();
  } else {
    text = value;
  }
}

void fill(Node& node, const ObjectSpec& spec) {
  assign(node.name, spec.name);
  assign(node.type, spec.type);
  node.address = spec.address;
  node.bytes = spec.bytes;
  node.space = spec.space;
  node.accuracy = spec.accuracy;
  node.site = spec.site;
  node.state = State::kOpen;
  node.payload = nullptr;
  node.allocator = nullptr;
  node.acquiring = node.is_reservation = false;
  node.fork_epoch = current_fork_epoch;
  node.young = true;
}

void join(Node& node, Node& owner, Scope& home) {
  node.owner = &owner;
  owner.members.append(node);
  ++home.made;
  node.home.store(&home, std::memory_order_release);
}

// Charges `scope` whatever the budgets say, and closes the reservation.
void charge_reserved(Transaction& transaction, Scope& scope, const ObjectSpec& spec, DestructionQueue& queue) {
  Node& reservation = transaction.open_object(spec.reservation);
  if (!reservation.is_reservation) fail(TENURE_WRONG_KIND, label(reservation) + " is not a reservation");
  if (reservation.space != spec.space) {
    fail(TENURE_INVALID_ARGUMENT,
         strf("the reservation is for {} memory, not {}", name_of(reservation.space), name_of(spec.space)));
  }
  if (!reservation.members.empty() || spec.reservation == spec.owner) {
    fail(TENURE_INVALID_ARGUMENT, "a reservation that owns something cannot be used up");
  }
  transaction.lock_ancestors(reservation.scope());
  prepare_overdraft(transaction, scope, spec.space, spec.bytes);
  refund(reservation.scope(), spec.space, std::exchange(reservation.bytes, 0));
  overdraw(scope, spec.space, spec.bytes);
  queue.close(reservation);
}

Requester requester_of(const ObjectSpec& spec) { return {spec.type, spec.name, spec.site}; }

struct Made {
  Node* node;
  Handle handle;
  Handle scope;
};

// Charges the object and gives it to its owner. `complete(node)` runs before anyone can see it.
template <class Complete>
Made insert(const ObjectSpec& spec, Complete complete) {
  refresh_container_budget(spec.space, spec.bytes);
  DestructionQueue used_up;
  const Made made = transact([&](Transaction& transaction) {
    Node& named = transaction.open(spec.owner);
    Scope& scope = named.scope();
    if (scope.sealed) refuse_sealed(scope);
    Node* base = spec.base == Handle::kNull ? nullptr : &transaction.open_object(spec.base);
    if (base) base->scope().spare_holds.peek();
    Node& node = scope.spare_nodes.peek();
    fill(node, spec);
    account(scope, spec.space);
    if (spec.reservation == Handle::kNull) {
      charge(transaction, scope, spec.space, spec.bytes);
    } else {
      charge_reserved(transaction, scope, spec, used_up);
    }

    scope.spare_nodes.pop();
    ++scope.accounts[index_of(spec.space)].objects;
    complete(node);
    join(node, spec.derived ? scope : named, scope);
    if (spec.keeper) scope.keeper = node.handle();
    if (base) add_hold(&node, *base, base->scope()).permanent = true;
    return Made{&node, node.handle(), scope.handle()};
  });
  try {
    used_up.run();
  } catch (const std::exception&) {
    // Recorded already. The new object must not look refused because of something that the reservation retained.
  }
  return made;
}

// For storage that is found outside the lock, after the charge. Until then the object counts as held, so a racing close
// closes it but leaves its destruction to us.
template <class Acquire, class Complete>
Handle insert_acquiring(const ObjectSpec& spec, Acquire acquire, Complete complete) {
  return with_recovery(
      [&] {
        const Made made = insert(spec, [](Node& node) { node.acquiring = true; });
        const auto conclude = [&](void* address) {
          DestructionQueue queue;
          transact([&](Transaction& transaction) {
            Node& node = *made.node;
            transaction.lock_home(node);
            if (!address) forget_peak(transaction, node.scope(), node.space, node.bytes);
            node.acquiring = false;
            node.address = address;
            if (address) complete(node);
            if (!address && node.state == State::kOpen) queue.close(node);
            queue.add_if_free(node);
          });
          queue.run();
        };
        void* address = nullptr;
        try {
          address = acquire();
        } catch (...) {
          conclude(nullptr);
          throw;
        }
        conclude(address);
        if (!address) throw Shortage{made.scope, spec.space, spec.bytes};
        return made.handle;
      },
      requester_of(spec));
}

Node& resizable(Transaction& transaction, Handle object) {
  Node* node = transaction.find(Transaction::of_kind(object, Node::kKind));
  if (!node || node->state > State::kHeld) Transaction::refuse(object, node);
  if (!node->payload) fail(TENURE_WRONG_KIND, label(*node) + " has a fixed size");
  return *node;
}

void take_back(Handle object, uint64_t bytes, bool from_peaks) {
  transact([&](Transaction& transaction) {
    Node& node = resizable(transaction, object);
    if (bytes > node.bytes) fail(TENURE_INVALID_ARGUMENT, label(node) + " was charged less than that");
    lock_for_refund(transaction, node.scope(), node.space, bytes);
    if (from_peaks) forget_peak(transaction, node.scope(), node.space, bytes);
    refund(node.scope(), node.space, bytes);
    node.bytes -= bytes;
  });
}

}  // namespace

Scope& root_scope() {
  static Scope& root = []() -> Scope& {
    uint32_t one = 1;
    auto& scope = static_cast<Scope&>(*slot_table<Scope>.take(one));
    fill(scope, {.type = "scope"});
    scope.home = &scope;
    return scope;
  }();
  return root;
}

Handle process_scope() { return root_scope().handle(); }

Handle create_scope(Handle owner, std::string_view name, StackId site) {
  const ObjectSpec spec{.site = site, .name = name.empty() ? "unnamed" : name, .type = "scope"};
  check(spec);
  return transact([&](Transaction& transaction) {
    Node& named = transaction.open(owner);
    Scope& parent = named.scope();
    if (parent.sealed) refuse_sealed(parent);
    Scope& scope = transaction.lock(parent.spare_scopes.peek());
    fill(scope, spec);

    parent.spare_scopes.pop();
    scope.accounts.clear();
    scope.made = 0;
    scope.keeper = Handle::kNull;
    scope.sealed = scope.closing = false;
    scope.parent = &parent;
    scope.depth = parent.depth + 1;
    parent.children.append(scope);
    join(scope, named, scope);
    return scope.handle();
  });
}

void seal(Handle scope, bool sealed) {
  transact([&](Transaction& transaction) { transaction.open_scope(scope).sealed = sealed; });
}

void check_size(uint64_t bytes) {
  if (bytes > kMaxObjectBytes) refuse_size(bytes);
}

void check_alignment(uint64_t alignment) {
  if (alignment > kMaxAlignment || (alignment & (alignment - 1))) {
    fail(TENURE_INVALID_ARGUMENT, strf("the alignment {} is not a power of two up to 2 MiB", alignment));
  }
}

Handle allocate(const ObjectSpec& spec, uint64_t alignment, uint32_t flags) {
  check(spec);
  check_alignment(alignment);
  Allocator& allocator = allocator_for(spec.space);
  return insert_acquiring(
      spec, [&] { return allocator.allocate(spec.bytes, std::max(alignment, kMinAlignment), flags); },
      [&](Node& node) { node.allocator = &allocator; });
}

Handle create(const ObjectSpec& spec, std::unique_ptr<Payload> payload) {
  check(spec);
  const auto attach = [&](Node& node) { node.payload = payload.release(); };
  if (spec.acquires) return insert_acquiring(spec, [&] { return payload->acquire(); }, attach);
  return with_recovery([&] { return insert(spec, attach).handle; }, requester_of(spec));
}

Handle reserve(Handle owner, Space space, uint64_t bytes, StackId site) {
  const ObjectSpec spec{owner, bytes, space, site, "", "reservation", Accuracy::kDeclared};
  check(spec);
  return with_recovery([&] { return insert(spec, [](Node& node) { node.is_reservation = true; }).handle; },
                       requester_of(spec));
}

void charge_once(Handle object, Space space, uint64_t bytes, bool even_if_held) {
  check_size(bytes);
  refresh_container_budget(space, bytes);
  transact([&](Transaction& transaction) {
    Node& node = resizable(transaction, object);
    if (!is_usable(node) && !even_if_held) Transaction::refuse(object, &node);
    charge(transaction, node.scope(), node.space, bytes);
    node.bytes += bytes;
  });
}

void charge_more(Handle object, uint64_t bytes) {
  with_recovery([&] { charge_once(object, Space::kHost, bytes); });
}

void charge_less(Handle object, uint64_t bytes) { take_back(object, bytes, false); }

void cancel_charge(Handle object, uint64_t bytes) { take_back(object, bytes, true); }

Payload* claim(Handle object, std::unique_ptr<Payload> payload) {
  return transact([&](Transaction& transaction) -> Payload* {
    Node& node = transaction.open_object(object);
    if (node.holders.first()->on_target.next) return nullptr;
    if (std::exchange(node.allocator, nullptr)) node.payload = payload.release();
    return node.payload;
  });
}

Handle keeper_of(Handle owner, bool scope_only) {
  return transact([&](Transaction& transaction) {
    return (scope_only ? transaction.open_scope(owner) : transaction.open(owner).scope()).keeper;
  });
}

}  // namespace tenure::lifetime
