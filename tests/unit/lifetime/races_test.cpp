#include <barrier>
#include <random>
#include <thread>

#include "lifetime/lease.hpp"
#include "lifetime/reaper.hpp"
#include "lifetime/source.hpp"
#include "support.hpp"

namespace tenure::lifetime {
namespace {

using Races = InScope;

constexpr unsigned kThreads = 8;

template <class Body>
void on_threads(unsigned count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) threads.emplace_back(body, index);
}

TEST_F(Races, CloseLeaseMoveAndAllocate) {
  set_budget(top, Space::kHost, 16 * kKiB);
  std::array<std::atomic<Handle>, 4> scopes;
  std::array<std::atomic<Handle>, 12> objects;
  for (auto& scope : scopes) scope = create_scope(top, "shared");
  for (auto& object : objects) object = buffer(top, 64);
  std::atomic<int> made = 0;
  std::atomic<int> destroyed = 0;
  std::atomic<int> leased = 0;

  const auto use = [&](Handle object, bool quickly) {
    Lease held;
    if (!quickly || !try_lease(object, {}, true, [&](const Lease& got) { held = got; })) held = lease(object);
    if (++leased % 8 == 0) std::this_thread::yield();
    if (held.address) ++std::atomic_ref(*static_cast<int*>(held.address));
    EXPECT_FALSE(gone(object));
    EXPECT_EQ(release(held.handle), TENURE_OK);
    EXPECT_EQ(release(held.handle), TENURE_ALREADY_CLOSED);
  };
  const auto step = [&](std::mt19937& random) {
    auto& scope = scopes[random() % scopes.size()];
    auto& object = objects[random() % objects.size()];
    const Handle other = objects[random() % objects.size()];
    const unsigned choice = random() % 100;
    if (choice < 20) {
      close(object.exchange(allocate({scope, 64 + random() % 3000}, 0, TENURE_ZEROED)));
    } else if (choice < 28) {
      const Handle created = watched({.owner = other, .bytes = 10, .derived = choice < 24}, [&] { ++destroyed; });
      ++made;
      close(object.exchange(created));
    } else if (choice < 55) {
      use(object, choice % 2);
    } else if (choice < 70) {
      move(object, choice < 66 ? scope.load() : other);
    } else if (choice < 80) {
      retain(object, other);
    } else if (choice < 84) {
      post_to_reaper([other] { close(other); });
    } else if (choice < 92) {
      close(scope.exchange(create_scope(top, "shared")));
    } else if (choice < 96) {
      move(scope, scopes[random() % scopes.size()]);
    } else if (choice < 99) {
      why(other);
      EXPECT_LE(live(top), 16 * kKiB);
    } else {
      record::Snapshot snapshot;
      snapshot_source().contribute(snapshot);
    }
  };
  on_threads(kThreads, [&](unsigned index) {
    std::mt19937 random(index);
    for (int turn = 0; turn < 10'000; ++turn) {
      const Failure failure = failure_of([&] { step(random); });
      ASSERT_TRUE(failure.status == TENURE_OK || failure.status == TENURE_CLOSED ||
                  failure.status == TENURE_OVER_BUDGET || failure.status == TENURE_WOULD_CYCLE)
          << failure.what();
    }
  });
  drain_reaper();
  EXPECT_EQ(close(top), TENURE_RELEASED);
  EXPECT_EQ(made, destroyed);
  EXPECT_GT(made, 100);
  EXPECT_GT(leased, 1000);
}

TEST_F(Races, ExactlyOneCloseWins) {
  std::vector<Handle> buffers(2000);
  for (Handle& each : buffers) each = buffer(top, 1);
  std::atomic<size_t> wins = 0;
  on_threads(kThreads, [&](unsigned) {
    for (const Handle each : buffers) wins += close(each) != TENURE_ALREADY_CLOSED;
  });
  EXPECT_EQ(wins, buffers.size());
}

// With everything else locked, and the slot tables too, a shared lock would hang this.
TEST_F(Races, ThreadsInSeparateScopesShareNoLock) {
  std::barrier turn(3);
  const auto work = [](Handle scope) {
    const Handle request = create_scope(scope, "request");
    const Handle input = buffer(request, 4096);
    retain(allocate({.owner = input, .bytes = 64, .derived = true}), input);
    release(lease(input).handle);
    close(request);
  };
  on_threads(3, [&](unsigned index) {
    const Handle scope = create_scope(top, "worker");
    for (unsigned round = 0; round < 60; ++round) {
      if (round % 3 == index) work(scope);
      turn.arrive_and_wait();
    }
    if (index > 0) {
      turn.arrive_and_wait();
      for (int round = 0; round < 1000; ++round) work(scope);
      return turn.arrive_and_wait();
    }
    transact_privileged([&](Transaction& transaction) {
      transaction.lock_ancestors(transaction.open_scope(scope));
      const std::scoped_lock tables(slot_table<Scope>.mutex(), slot_table<Node>.mutex(), slot_table<Hold>.mutex());
      turn.arrive_and_wait();
      turn.arrive_and_wait();
    });
  });
  EXPECT_EQ(live(top), 0);
}

}  // namespace
}  // namespace tenure::lifetime
