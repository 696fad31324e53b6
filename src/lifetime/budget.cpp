#include "lifetime/budget.hpp"

#include "base/cpu.hpp"
#include "base/units.hpp"
#include "lifetime/shortage.hpp"

namespace tenure::lifetime {
namespace {

constexpr uint32_t kCollisionsForSlack = 8;
constexpr uint64_t kSlackStep = 64 * kKiB;
constexpr uint64_t kMaxSlack = 256 * kKiB;
// Keeps sums from overflowing, whatever sizes are declared.
constexpr uint64_t kMaxTotal = uint64_t{1} << 62;

// Guarded by the process scope's lock. So is the place of each in the tree, since a move recalls first.
constinit IntrusiveList<CreditLine, &CreditLine::on_granted> granted_lines;

bool is_under(const Scope* scope, const Scope& top) {
  while (scope && scope != &top) scope = scope->parent;
  return scope != nullptr;
}

void note_process_use(uint64_t bytes) {
  if (bytes > use_alarm.mark && !use_alarm.raised.load(std::memory_order_relaxed)) use_alarm.raised = true;
}

bool keeps_slack(const Account& figures) { return figures.collisions >= kCollisionsForSlack; }

// What a scope must ask of its parent in order to use `used`.
uint64_t shortfall(const Scope& scope, const Account& figures, uint64_t used) {
  if (!scope.parent || used <= figures.granted) return 0;
  return used - figures.granted + (keeps_slack(figures) ? kSlackStep : 0);
}

// What it gives back to its parent when it uses only `used`.
uint64_t surplus(const Scope& scope, const Account& figures, uint64_t used) {
  if (!scope.parent || scope.closing) return 0;
  const uint64_t slack = figures.granted - used;
  if (!keeps_slack(figures)) return slack;
  return slack > kMaxSlack ? slack - kSlackStep : 0;
}

// Locks the levels that a charge would reach, up to the first that has no room, which it returns.
Scope* first_without_room(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  Scope* level = &scope;
  for (uint64_t asked = bytes; asked;) {
    const Account& figures = account(transaction.lock(*level), space);
    if (recall_before_peak(transaction, *level, space, asked)) {
      // That changed the levels below too.
      level = &scope;
      asked = bytes;
      continue;
    }
    if (figures.used + asked > std::min(figures.limit, kMaxTotal)) return level;
    asked = shortfall(*level, figures, figures.used + asked);
    level = level->parent;
  }
  return nullptr;
}

void apply_charge(Scope& scope, Space space, uint64_t bytes, bool count_collisions) {
  const void* thread = cpu::thread_identity();
  Account* below = nullptr;
  for (Scope* level = &scope; bytes; level = level->parent) {
    Account& figures = level->accounts[index_of(space)];
    if (below && count_collisions && figures.last_thread != thread && !keeps_slack(*below)) ++below->collisions;
    figures.last_thread = thread;
    figures.used += bytes;
    figures.earlier_peak = figures.peak;
    figures.peak = std::max(figures.peak, figures.used);
    if (!level->parent && space == Space::kHost) note_process_use(figures.used);
    bytes = shortfall(*level, figures, figures.used);
    figures.granted += bytes;
    below = &figures;
  }
}

}  // namespace

void charge(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  const Scope* settled = nullptr;
  while (Scope* full = first_without_room(transaction, scope, space, bytes)) {
    if (settled && full->depth >= settled->depth) throw Shortage{scope.handle(), space, bytes, full->handle()};
    settle(transaction, *full);
    settled = full;
  }
  apply_charge(scope, space, bytes, true);
}

void prepare_overdraft(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  // Slack under an overdrawn scope would let its descendants go on allocating.
  Scope* overdrawn = nullptr;
  for (Scope* level = &scope; level; level = level->parent) {
    const Account& figures = account(transaction.lock(*level), space);
    recall_before_peak(transaction, *level, space, bytes);
    if (figures.used + bytes > kMaxTotal) fail(TENURE_INVALID_ARGUMENT, "the declared sizes add up to over 2^62 bytes");
    if (figures.used + bytes + kMaxSlack > figures.limit) overdrawn = level;
  }
  if (overdrawn) settle(transaction, *overdrawn);
}

void overdraw(Scope& scope, Space space, uint64_t bytes) { apply_charge(scope, space, bytes, false); }

void forget_peak(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  transaction.lock_ancestors(scope);
  for (Scope* level = &scope; level && bytes; level = level->parent) {
    Account& figures = level->accounts[index_of(space)];
    if (figures.peak == figures.used) figures.peak = std::max(figures.earlier_peak, figures.used - bytes);
  }
}

void lock_for_refund(Transaction& transaction, Scope& scope, Space space, uint64_t bytes) {
  for (Scope* level = &scope; bytes; level = level->parent) {
    const Account& figures = transaction.lock(*level).accounts[index_of(space)];
    bytes = surplus(*level, figures, figures.used - bytes);
  }
}

void refund(Scope& scope, Space space, uint64_t bytes) {
  for (Scope* level = &scope; bytes; level = level->parent) {
    Account& figures = level->accounts[index_of(space)];
    figures.used -= bytes;
    bytes = surplus(*level, figures, figures.used);
    figures.granted -= bytes;
  }
}

void grant_credit(Node& object) {
  for (Scope* level = &object.scope(); level; level = level->parent) ++level->credit_lines;
  granted_lines.append(line_of(object));
  object.has_credit = true;
  line_of(object).grant();
}

void recall_credit(Transaction& transaction, Node& object) {
  if (!object.has_credit) return;
  Scope& scope = object.scope();
  transaction.lock_ancestors(scope);

  CreditLine& line = line_of(object);
  for (Scope* level = &scope; level; level = level->parent) --level->credit_lines;
  granted_lines.remove(line);
  object.has_credit = false;
  const uint64_t unused = line.recall();
  refund(scope, object.space, unused);
  object.bytes -= unused;
  if (!unused || object.bytes) return;
  // It is open, so the end of its lease destroys nothing.
  object.holders.remove(*line.hold);
  scope.spare_holds.recycle(*line.hold, line.hold->target);
}

void recall_credit_under(Transaction& transaction, Scope& top) {
  if (!top.credit_lines) return;
  transaction.lock_ancestors(top);
  for (const CreditLine* next = granted_lines.first(); top.credit_lines;) {
    Node& object = *next->node;
    next = next->on_granted.next;
    if (!is_under(&object.scope(), top)) continue;
    transaction.lock_home(object);
    recall_credit(transaction, object);
  }
}

void return_slack(Scope& scope) {
  for (size_t space = 0; space < scope.accounts.size(); ++space) {
    Account& figures = scope.accounts[space];
    if (figures.granted > figures.used) scope.parent->accounts[space].used -= figures.granted - figures.used;
    figures.granted = figures.used;
    figures.collisions = 0;
  }
}

void settle(Transaction& transaction, Scope& top) {
  recall_credit_under(transaction, transaction.lock(top));
  walk_scopes(
      top, [&](Scope& scope) { transaction.lock(scope); },
      [&](Scope& scope) {
        if (&scope != &top) return_slack(scope);
      });
}

void finish_closing(Transaction& transaction, Scope& top) {
  transaction.lock_ancestors(top);
  settle(transaction, top);
  walk_scopes(top, [](Scope& scope) { scope.closing = false; }, [](Scope&) {});
  for (size_t space = 0; space < top.accounts.size(); ++space) {
    Account& figures = top.accounts[space];
    refund(*top.parent, static_cast<Space>(space), figures.granted - figures.used);
    figures.granted = figures.used;
    figures.collisions = 0;
  }
}

}  // namespace tenure::lifetime
