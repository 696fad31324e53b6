// A heap keeps freed bytes as credit. Nothing that a program can see may show it.
#include <malloc.h>

#include <random>
#include <set>

#include "unit/heap/support.hpp"

namespace tenure::heap {
namespace {

using lifetime::close;

// With a small block and a large one, which take different paths.
class Credit : public HeapTest, public testing::WithParamInterface<uint64_t> {
 protected:
  void leave_credit() { give(take(heap_, bytes_)); }
  Handle object() const { return lifetime::list(scope_).entries.at(1).handle; }

  const uint64_t bytes_ = GetParam();
  const uint64_t cost_ = cost(bytes_);
};
INSTANTIATE_TEST_SUITE_P(Sizes, Credit, testing::Values(700, 100'000));

#ifndef __SANITIZE_ADDRESS__  // with red zones, each block goes through the registry
TEST_P(Credit, PaysForTheNextBlock) {
  EXPECT_EQ(heap_.try_allocate(bytes_), nullptr);
  leave_credit();
  void* block = heap_.try_allocate(bytes_);
  EXPECT_NE(block, nullptr);
  EXPECT_EQ(heap_.try_allocate(bytes_), nullptr);
  give(block);
  EXPECT_EQ(heap_.try_allocate(UINT64_MAX), nullptr);
}
#endif

TEST_P(Credit, IsInNoReading) {
  void* kept = take(heap_, bytes_);
  const Handle blocks = object();
  for (const Handle scope : {scope_, top_}) {
    leave_credit();
    EXPECT_EQ(live(scope), cost_);
  }
  leave_credit();
  EXPECT_EQ(lifetime::describe(blocks).entries[0].bytes, cost_);
  leave_credit();
  record::Snapshot snapshot;
  lifetime::snapshot_source().contribute(snapshot);
  uint64_t recorded = 0;
  for (const auto& [key, reading] : snapshot.rows) recorded += key.type == kType ? reading.bytes : 0;
  EXPECT_EQ(recorded, cost_);
  give(kept);
}

TEST_P(Credit, RefusesNobodyAndRaisesNoPeak) {
  Heap& other = Heap::of(kType, scope_in(top_));
  for (const uint64_t budget : {lifetime::kUnlimited, cost_}) {
    limit(top_, budget);
    leave_credit();
    EXPECT_TRUE(fits(other, bytes_));
    close(lifetime::allocate({.owner = top_, .bytes = cost_}));
    leave_credit();
    const Handle moved = lifetime::allocate({.owner = lifetime::process_scope(), .bytes = cost_});
    lifetime::move(moved, top_);
    close(moved);
    leave_credit();
    const Handle claim = lifetime::reserve(top_, Space::kHost, 0);
    close(lifetime::adopt({.owner = top_, .bytes = cost_, .type = "model", .address = this, .reservation = claim}, {}));
    EXPECT_EQ(peak(top_), cost_);
  }
}

TEST_P(Credit, CannotBeSpentUnderALoweredBudget) {
  for (const Handle scope : {scope_, top_}) {
    void* first = take(heap_, bytes_);
    void* second = take(heap_, bytes_);
    leave_credit();
    limit(scope, cost_);
    EXPECT_FALSE(fits(heap_, bytes_));
    give(first);
    EXPECT_FALSE(fits(heap_, bytes_));
    give(second);
    EXPECT_TRUE(fits(heap_, bytes_));
    limit(scope, lifetime::kUnlimited);
  }
}

TEST_P(Credit, CannotBeSpentAfterAnOverdraft) {
  limit(top_, 2 * cost_);
  const Handle claim = lifetime::reserve(top_, Space::kHost, 1);
  void* block = take(heap_, bytes_);
  lifetime::adopt({.owner = top_, .bytes = 2 * cost_, .type = "model", .address = this, .reservation = claim}, {});
  give(block);
  EXPECT_FALSE(fits(heap_, bytes_));
}

TEST_P(Credit, DoesNotMove) {
  const Handle target = scope_in(top_);
  limit(target, cost_);
  void* kept = take(heap_, bytes_);
  const Handle blocks = object();
  leave_credit();
  lifetime::move(scope_, target);
  EXPECT_FALSE(fits(heap_, bytes_));
  lifetime::move(scope_, top_);
  leave_credit();
  lifetime::move(blocks, target);
  EXPECT_FALSE(fits(heap_, bytes_));
  EXPECT_EQ(peak(target), cost_);
  give(kept);
}

TEST_P(Credit, HoldsNoScope) {
  leave_credit();
  EXPECT_EQ(close(scope_), TENURE_RELEASED);
  const uint64_t before = live(lifetime::process_scope());
  void* late = take(heap_, bytes_);
  EXPECT_EQ(live(top_), 0);
  EXPECT_EQ(live(lifetime::process_scope()), before + cost_);
  give(late);
}

TEST_P(Credit, TheLastFreeDestroysAClosedScope) {
  void* first = take(heap_, bytes_);
  void* second = take(heap_, bytes_);
  leave_credit();
  EXPECT_EQ(close(scope_), TENURE_HELD);
  const lifetime::Entry lease = lifetime::why(scope_).entries.back();
  ASSERT_EQ(lease.kind, TENURE_KIND_LEASE);
  EXPECT_THROW(lifetime::release(lease.handle), lifetime::Failure);
  give(first);
  EXPECT_EQ(lifetime::state_of(scope_), TENURE_STATE_HELD);
  give(second);
  EXPECT_EQ(lifetime::state_of(scope_), TENURE_STATE_DESTROYED);
}

TEST_P(Credit, AClosedObjectIsReplacedInItsScope) {
  void* old = take(heap_, bytes_);
  const Handle blocks = object();
  leave_credit();
  EXPECT_EQ(close(blocks), TENURE_HELD);
  void* fresh = take(heap_, bytes_);
  EXPECT_EQ(live(scope_), 2 * cost_);
  give(old);
  EXPECT_EQ(lifetime::state_of(blocks), TENURE_STATE_DESTROYED);
  give(fresh);
}

TEST_P(Credit, OnlyAnEnginesLiveBlockIsFreed) {
  auto* block = static_cast<char*>(take(heap_, bytes_));
  void* freed = take(heap_, bytes_);
  give(freed);
  const Handle lease = lifetime::lease(lifetime::allocate({.owner = top_, .bytes = bytes_})).handle;
  void* plain = pool::buffer_malloc().allocate(bytes_);
  const std::unique_ptr<char[]> foreign(new char[bytes_]);
  for (void* other : std::initializer_list<void*>{nullptr, this, foreign.get(), plain, freed, block + 1, block + 64}) {
    EXPECT_FALSE(Heap::free(other));
  }
  EXPECT_EQ(live(scope_), cost_);
  pool::buffer_malloc().free(plain);
  lifetime::release(lease);
  give(block);
}

TEST_F(HeapTest, BudgetsAndPeaksAgreeWithCounting) {
  struct Block {
    void* address;
    uint64_t bytes;
    size_t side;
  };
  const Handle scopes[] = {scope_, scope_in(top_)};
  Heap* heaps[] = {&heap_, &Heap::of(kType, scopes[1])};
  uint64_t used[2] = {};
  uint64_t highest[3] = {};
  uint64_t budget = 2 * kMiB;
  limit(top_, budget);
  std::vector<Block> blocks;
  std::mt19937 random(7);
  for (int step = 0; step < 20'000; ++step) {
    if (step % 997 == 0) limit(top_, budget = 64 * kKiB + random() % (step * 200 + 1));
    if (step % 101 == 0) pool::host_arenas().move_on();
    if (random() % 2 && !blocks.empty()) {
      std::swap(blocks[random() % blocks.size()], blocks.back());
      give(blocks.back().address);
      used[blocks.back().side] -= blocks.back().bytes;
      blocks.pop_back();
      continue;
    }
    const size_t side = random() % 2;
    const uint64_t bytes = random() % (uint64_t{1} << random() % 19);
    if (used[0] + used[1] + cost(bytes) > budget) {
      ASSERT_FALSE(fits(*heaps[side], bytes));
      continue;
    }
    blocks.push_back({heaps[side]->allocate(Space::kHost, bytes, random() % 16 == 0), cost(bytes), side});
    highest[side] = std::max(highest[side], used[side] += cost(bytes));
    highest[2] = std::max(highest[2], used[0] + used[1]);
    if (step % 499 == 0) {
      ASSERT_EQ(live(scopes[side]), used[side]);
    }
  }
  EXPECT_EQ(std::vector({peak(scopes[0]), peak(scopes[1]), peak(top_)}), std::vector(highest, highest + 3));
  for (const Block& block : blocks) give(block.address);
}

Heap& heap_of_a_passing_scope() {
  const Handle scope = scope_in(lifetime::process_scope());
  Heap& heap = Heap::of(kType, scope);
  heap.open();
  give(take(heap, 100));
  EXPECT_EQ(peak(scope), cost(100));
  close(scope);
  give(take(heap, 100));  // as PyTorch goes on until the next scope is named
  return heap;
}

TEST_F(HeapTest, ScopesThatHaveGoneLeaveNothing) {
  std::set<Heap*> seen;
  for (size_t round = 0; round < 4 * Heap::kRetiredBeforeReuse; ++round) seen.insert(&heap_of_a_passing_scope());
  const size_t before = mallinfo2().uordblks;
  for (int round = 0; round < 5000; ++round) ASSERT_TRUE(seen.contains(&heap_of_a_passing_scope()));
  EXPECT_LT(mallinfo2().uordblks, before + 5000);
}

TEST_F(HeapTest, AHeapThatIsStillWantedGoesToNoOtherScope) {
  Heap& pinned = heap_of_a_passing_scope();
  pinned.pin();
  Heap& used = heap_of_a_passing_scope();
  void* kept = take(heap_, 100);
  close(scope_);
  for (size_t round = 0; round < 8 * Heap::kRetiredBeforeReuse; ++round) {
    if (round % 100 == 0) give(take(used, 100));
    const Heap* next = &heap_of_a_passing_scope();
    ASSERT_TRUE(next != &pinned && next != &used && next != &heap_);
  }
  pinned.unpin();
  give(kept);
}

}  // namespace
}  // namespace tenure::heap
