// Random operations on the registry and on a model that recomputes everything from the rules.
#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "support.hpp"

namespace tenure::lifetime {
namespace {

struct Model {
  struct Thing {
    Handle handle;
    int owner;
    bool scope;
    uint64_t bytes = 0;
    uint64_t limit = kUnlimited;
    uint64_t peak = 0;
    bool open = true, alive = true, sealed = false;
    int leases = 0;
  };
  std::vector<Thing> things;
  std::multiset<std::pair<int, int>> retains;

  int size() const { return static_cast<int>(things.size()); }
  int scope_of(int at) const { return things[at].scope ? at : scope_of(things[at].owner); }
  bool under(int at, int top) const { return at == top || (at > 0 && under(things[at].owner, top)); }
  bool reaches(int from, int to) const {
    return from == to ||
           std::ranges::any_of(retains, [&](auto edge) { return edge.first == from && reaches(edge.second, to); });
  }
  uint64_t live(int top) const {
    uint64_t sum = 0;
    for (int at = 0; at < size(); ++at) sum += things[at].alive && under(at, top) ? things[at].bytes : 0;
    return sum;
  }
  bool held(int top) const {
    for (int at = 0; at < size(); ++at) {
      if (things[top].scope && at != top && things[at].alive && under(at, top)) return true;
    }
    return things[top].leases || std::ranges::any_of(retains, [&](auto edge) { return edge.second == top; });
  }
  void sweep() {
    for (int at = 0; at < size(); ++at) {
      if (!things[at].alive || things[at].open || held(at)) continue;
      things[at].alive = false;
      std::erase_if(retains, [&](auto edge) { return edge.first == at; });
      at = -1;
    }
  }
  // `moved` is already counted by the scopes above it.
  tenure_status admits(int owner, uint64_t bytes, int moved = -1) const {
    if (things[scope_of(owner)].sealed) return TENURE_SEALED;
    for (int at = 0; at < size(); ++at) {
      const bool gains = bytes && under(owner, at) && (moved < 0 || !under(moved, at));
      if (gains && live(at) + bytes > things[at].limit) return TENURE_OVER_BUDGET;
    }
    return TENURE_OK;
  }
};

class Driver {
 public:
  explicit Driver(unsigned seed) : random_(seed) {
    things_.push_back({create_scope(process_scope(), "top"), -1, true});
  }

  ~Driver() {
    close(things_[0].handle);
    for (const auto& [lease, target] : leases_) release(lease);
    EXPECT_TRUE(gone(things_[0].handle));
    EXPECT_EQ(live(process_scope()), 0);
  }

  void step() {
    const int a = pick();
    const int b = pick();
    const Handle first = things_[a].handle;
    switch (random_() % 14) {
      case 0:
      case 1:
        return make(a, true, false);
      case 2:
      case 3:
      case 4:
        return make(a, false, random_() % 2);
      case 5:
      case 6:
        return try_retain(a, b);
      case 7:
      case 8:
        return try_move(a, b);
      case 9:
        return try_close(a);
      case 10:
        if (!agree(usable(a, false), [&] { leases_.emplace_back(lease(first).handle, a); })) return;
        ++things_[a].leases;
        return;
      case 11:
        return drop_a_hold();
      case 12: {
        const uint64_t limit = random_() % 4000;
        if (agree(usable(a, true), [&] { set_budget(first, Space::kHost, limit); }) && a) things_[a].limit = limit;
        if (a == 0) set_budget(first, Space::kHost, kUnlimited);
        return;
      }
      default: {
        const bool sealed = a && random_() % 2;
        if (agree(usable(a, true), [&] { seal(first, sealed); })) things_[a].sealed = sealed;
      }
    }
  }

  void compare(bool exact_peaks) {
    for (int at = 0; at < model_.size(); ++at) {
      Model::Thing& thing = things_[at];
      ASSERT_EQ(state_of(thing.handle), thing.open    ? TENURE_STATE_OPEN
                                        : thing.alive ? TENURE_STATE_HELD
                                                      : TENURE_STATE_DESTROYED);
      if (!thing.alive || !thing.scope) continue;
      const Usage found = usage(thing.handle, Space::kHost);
      thing.peak = std::max(thing.peak, model_.live(at));
      ASSERT_EQ(found.live_bytes, model_.live(at));
      ASSERT_EQ(exact_peaks ? found.peak_bytes : std::min(found.peak_bytes, thing.peak), thing.peak);
    }
    const int subject = pick();
    if (things_[subject].scope || !things_[subject].alive) return;
    std::set<Handle> expected;
    std::set<Handle> named;
    for (int at = 0; at < model_.size(); ++at) {
      if (model_.reaches(at, subject)) expected.insert(things_[at].handle);
    }
    for (const auto& [lease, target] : leases_) {
      if (!gone(lease) && model_.reaches(target, subject)) expected.insert(lease);
    }
    for (const Entry& entry : why(things_[subject].handle).entries) named.insert(entry.handle);
    ASSERT_EQ(named, expected);
  }

  // Takes turns in two scopes from two threads, after which both keep slack.
  void provoke_slack() {
    const int scopes[] = {model_.scope_of(pick()), model_.scope_of(pick())};
    for (int turn = 0; turn < 10; ++turn) {
      const auto touch = [&](int scope) { STATUS(close(buffer(things_[scope].handle, 1))); };
      touch(scopes[0]);
      std::jthread(touch, scopes[1]).join();
    }
  }

  static inline std::map<tenure_status, int> outcomes;

 private:
  // Mostly something open, so that histories get somewhere.
  int pick() {
    int at = 0;
    for (int tries = 0; tries == 0 || (tries < 4 && !things_[at].open); ++tries) {
      at = static_cast<int>(random_() % things_.size());
    }
    return at;
  }

  tenure_status usable(int at, bool scope) const {
    return things_[at].scope != scope ? TENURE_WRONG_KIND : things_[at].open ? TENURE_OK : TENURE_CLOSED;
  }

  template <class Call>
  static bool agree(tenure_status expected, Call call) {
    const Failure failure = failure_of(call);
    EXPECT_EQ(failure.status, expected) << failure.what();
    ++outcomes[expected];
    return failure.status == TENURE_OK;
  }

  void make(int named, bool scope, bool derived) {
    const uint64_t bytes = scope ? 0 : random_() % 1000;
    const int owner = derived ? model_.scope_of(named) : named;
    const ObjectSpec spec{.owner = things_[named].handle, .bytes = bytes, .derived = derived};
    agree(things_[named].open ? model_.admits(owner, bytes) : TENURE_CLOSED, [&] {
      things_.push_back({scope ? create_scope(spec.owner, "scope") : allocate(spec), owner, scope, bytes});
    });
  }

  void try_retain(int holder, int target) {
    tenure_status expected = usable(holder, false);
    if (expected == TENURE_OK) expected = usable(target, false);
    if (expected == TENURE_OK && model_.reaches(target, holder)) expected = TENURE_WOULD_CYCLE;
    if (agree(expected, [&] { retain(things_[holder].handle, things_[target].handle); }))
      model_.retains.emplace(holder, target);
  }

  void try_move(int moved, int owner) {
    tenure_status expected = TENURE_OK;
    if (!things_[moved].open || !things_[owner].open) {
      expected = TENURE_CLOSED;
    } else if (model_.under(owner, moved)) {
      expected = TENURE_WOULD_CYCLE;
    } else if (model_.scope_of(things_[moved].owner) != model_.scope_of(owner)) {
      expected = model_.admits(owner, model_.live(moved), moved);
    }
    if (agree(expected, [&] { move(things_[moved].handle, things_[owner].handle); })) things_[moved].owner = owner;
  }

  void try_close(int top) {
    if (top == 0) return;
    const bool was_open = things_[top].open;
    for (int at = 0; at < model_.size(); ++at) things_[at].open &= !model_.under(at, top);
    sweep();
    const tenure_status expected = !was_open            ? TENURE_ALREADY_CLOSED
                                   : things_[top].alive ? TENURE_HELD
                                                        : TENURE_RELEASED;
    EXPECT_EQ(close(things_[top].handle), expected);
    ++outcomes[expected];
  }

  void drop_a_hold() {
    if (random_() % 2 && !model_.retains.empty()) {
      const auto edge = model_.retains.begin();
      unretain(things_[edge->first].handle, things_[edge->second].handle);
      model_.retains.erase(edge);
    } else if (!leases_.empty()) {
      const auto [lease, target] = leases_[random_() % leases_.size()];
      const bool first_time = released_.insert(lease).second;
      EXPECT_EQ(release(lease), first_time ? TENURE_OK : TENURE_ALREADY_CLOSED);
      things_[target].leases -= first_time;
    }
    sweep();
  }

  // The parts of a destroyed object pass to its scope.
  void sweep() {
    model_.sweep();
    for (Model::Thing& thing : things_) {
      if (thing.owner > 0 && !things_[thing.owner].alive) thing.owner = model_.scope_of(thing.owner);
    }
  }

  std::mt19937 random_;
  Model model_;
  std::vector<Model::Thing>& things_ = model_.things;
  std::vector<std::pair<Handle, int>> leases_;
  std::set<Handle> released_;
};

TEST(Model, AgreesWithTheRegistry) {
  for (unsigned seed = 0; seed < 120 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Driver driver(seed);
    // Reading the figures calls slack in, so with slack they are read seldom.
    const bool with_slack = seed % 3 == 0;
    for (int step = 1; step <= 200 && !HasFailure(); ++step) {
      if (with_slack && step % 10 == 1) driver.provoke_slack();
      driver.step();
      if (!with_slack || step % 20 == 0) driver.compare(!with_slack);
    }
  }
  for (const tenure_status status : {TENURE_HELD, TENURE_ALREADY_CLOSED, TENURE_WRONG_KIND, TENURE_CLOSED,
                                     TENURE_SEALED, TENURE_OVER_BUDGET, TENURE_WOULD_CYCLE}) {
    EXPECT_GT(Driver::outcomes[status], 20) << "the histories seldom reach status " << status;
  }
}

}  // namespace
}  // namespace tenure::lifetime
