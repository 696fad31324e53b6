// Heaps on many threads, in several arenas, against all that recalls their credit.
#include <sys/wait.h>

#include <latch>
#include <random>
#include <thread>

#include "unit/heap/support.hpp"

namespace tenure::heap {
namespace {

using lifetime::close;

// Threads that free each other's blocks, and change arenas.
class Traffic {
 public:
  static constexpr size_t kThreads = 3;
  static constexpr size_t kShared = 32;
  static constexpr uint64_t kLargest = 128 * kKiB;

  explicit Traffic(const std::atomic<Heap*>& heap) {
    for (unsigned seed = 0; seed < kThreads; ++seed) {
      threads_.emplace_back([this, &heap, seed](const std::stop_token& stop) {
        for (std::mt19937 random(seed); !stop.stop_requested(); ++steps_) step(*heap, random);
      });
    }
  }
  ~Traffic() {
    threads_.clear();
    for (auto& block : shared_) check_and_give(block);
  }

  void let_run() {
    for (const uint64_t until = steps_ + 200; steps_ < until;) std::this_thread::yield();
  }

 private:
  void step(Heap& heap, std::mt19937& random) {
    if (random() % 500 == 0) pool::host_arenas().move_on();
    const size_t words = 1 + random() % (random() % 2 ? 512 : kLargest / 8);
    auto* block = static_cast<uint64_t*>(take(heap, words * 8));
    block[0] = block[words - 1] = words;
    check_and_give(shared_[random() % kShared].exchange(block));
    if (random() % 200 == 0) std::this_thread::yield();
  }

  static void check_and_give(uint64_t* block) {
    if (!block) return;
    EXPECT_EQ(block[*block - 1], *block);
    give(block);
  }

  std::array<std::atomic<uint64_t*>, kShared> shared_{};
  std::atomic<uint64_t> steps_ = 0;
  std::vector<std::jthread> threads_;
};

uint64_t held_after_trim() {
  pool::trim(backend::Space::host());
  return pool::usage_by_space()[0].usage.held_bytes;
}

TEST_F(HeapTest, ThreadsGoOnThroughReadingsTrimsAndMoves) {
  const uint64_t most = (Traffic::kThreads + Traffic::kShared) * cost(Traffic::kLargest);
  const Handle other = scope_in(top_);
  limit(top_, most);
  {
    const std::atomic<Heap*> current = &heap_;
    Traffic traffic(current);
    for (int round = 0; round < 100; ++round) {
      traffic.let_run();
      if (round % 4 == 0) lifetime::move(scope_, round % 8 ? top_ : other);
      if (round % 4 == 1) pool::trim(backend::Space::host());
      if (round % 4 == 2) limit(scope_, most);
      EXPECT_LE(live(top_), most);
    }
  }
  EXPECT_EQ(live(top_), 0);
  EXPECT_EQ(held_after_trim(), 0);
}

TEST_F(HeapTest, ThreadsGoOnWhileTheirScopesClose) {
  std::vector<Handle> scopes{scope_};
  {
    std::atomic<Heap*> current = &heap_;
    Traffic traffic(current);
    for (size_t round = 0; round < 2 * Heap::kRetiredBeforeReuse; ++round) {
      if (round % 4 == 0) traffic.let_run();
      close(scopes.back());
      current = &Heap::of(kType, scopes.emplace_back(scope_in(top_)));
    }
  }
  EXPECT_EQ(close(scopes.back()), TENURE_RELEASED);
  for (const Handle scope : scopes) ASSERT_EQ(lifetime::state_of(scope), TENURE_STATE_DESTROYED);
  EXPECT_EQ(live(lifetime::process_scope()), 0);
}

TEST_F(HeapTest, ABudgetThatFitsEveryThreadExactlyRefusesNone) {
  constexpr int kThreads = 4;
  for (const uint64_t bytes : {4 * kKiB, 64 * kKiB}) {
    limit(scope_, kThreads * cost(bytes));
    const auto work = [&] {
      for (int step = 0; step < 5000; ++step) {
        if (step % 50 == 0) pool::host_arenas().move_on();
        ASSERT_TRUE(fits(heap_, bytes));
      }
    };
    std::array<std::jthread, kThreads> threads;
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  EXPECT_EQ(lifetime::usage(scope_, Space::kHost).live_count, 1);
}

TEST_F(HeapTest, ASleepingThreadKeepsNeitherCreditNorMemory) {
  for (const bool swept : {false, true}) {
    std::latch slept(1);
    std::latch woken(1);
    const std::jthread sleeper([&] {
      pool::host_arenas().move_on();
      for (const uint64_t bytes : {64 * kKiB, uint64_t{100}}) give(take(heap_, bytes));
      slept.count_down();
      woken.wait();
    });
    slept.wait();
    const auto held = [] { return pool::usage_by_space()[0].usage.held_bytes; };
    for (int wait = 0; swept && held() && wait < 2000; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_EQ(swept ? held() : held_after_trim(), 0);
    give(take(heap_, 64 * kKiB));
    EXPECT_EQ(peak(scope_), cost(64 * kKiB));
    woken.count_down();
  }
}

#ifndef __SANITIZE_ADDRESS__  // with red zones, there is one arena
TEST_F(HeapTest, ThreadsThatCollidePartAndLargeBlocksStayTogether) {
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "threads collide only on two processors";
  pool::Arenas& arenas = pool::host_arenas();
  const auto arena_of = [&](uint64_t bytes) {
    void* block = take(heap_, bytes);
    give(block);
    return &arenas.holding(backend::to_address(block));
  };
  std::atomic<bool> parted = false;
  const auto deadline = Clock::now() + std::chrono::seconds(120);
  const auto work = [&] {
    for (int step = 1; !parted && (step % 1024 || Clock::now() < deadline); ++step) {
      if (arena_of(64 * kKiB) == &arenas.main()) continue;
      EXPECT_EQ(arena_of(2 * kMiB), &arenas.main());
      parted = true;
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work), std::jthread(work)};
  }
  EXPECT_TRUE(parted);
}

TEST_F(HeapTest, AThreadReturnsToTheMainArenaBeforeItsOwnGrowsInPeace) {
  pool::Arenas& arenas = pool::host_arenas();
  std::jthread([&] {
    arenas.move_on();
    EXPECT_NE(&arenas.own(), &arenas.main());
    held_after_trim();
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    give(take(heap_, 64 * kKiB));
    EXPECT_EQ(&arenas.own(), &arenas.main());
  }).join();
}
#endif

// The sanitizers' own locks are not safe across fork.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
TEST_F(HeapTest, AForkedChildAllocatesFreesAndCloses) {
  const Handle quiet = scope_in(top_);
  void* inherited = take(Heap::of(kType, quiet), 64 * kKiB);
  const std::atomic<Heap*> current = &heap_;
  Traffic traffic(current);
  for (int round = 0; round < 30; ++round) {
    traffic.let_run();
    if (fork() == 0) {
      alarm(60);
      pool::host_arenas().move_on();
      const bool served = fits(heap_, 100) && fits(heap_, 64 * kKiB) && Heap::free(inherited);
      held_after_trim();
      _exit(served && close(quiet) == TENURE_RELEASED ? 0 : 1);
    }
    int status = -1;
    wait(&status);
    ASSERT_EQ(status, 0);
  }
  give(inherited);
}
#endif

}  // namespace
}  // namespace tenure::heap
