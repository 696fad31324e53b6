// The pool's bookkeeping against plain models, and small blocks across threads.
#include <cstring>
#include <map>
#include <random>
#include <thread>

#include "pool/malloc.hpp"
#include "pool/pools.hpp"
#include "unit/pool/support.hpp"

namespace tenure::pool {
namespace {

TEST(RangeHeap, AgreesWithAMapOfItsBlocks) {
  constexpr Address kStart = 4096;
  constexpr uint64_t kBytes = 64 * kMiB;
  RangeHeap heap;
  BlockTable table;
  heap.need_lists(1);
  heap.prepare();
  heap.add(kStart, kBytes, 0, {});
  std::map<Address, uint64_t> taken{{0, kStart}, {kStart + kBytes, 0}};
  std::mt19937 random(3);
  for (int step = 0; step < 6000; ++step) {
    heap.prepare();
    table.prepare();
    if (taken.size() > 2 && random() % 5 < 2) {
      const auto block = std::next(taken.begin(), static_cast<long>(1 + random() % (taken.size() - 2)));
      BlockTable::Slot& slot = table.find(block->first);
      ASSERT_EQ(heap[slot.id].bytes, block->second);
      const BlockId id = slot.id;
      table.erase(slot);
      heap.put(id, 0);
      const auto next = taken.erase(block);
      ASSERT_EQ(heap[id].address, std::prev(next)->first + std::prev(next)->second);
      ASSERT_EQ(heap[id].address + heap[id].bytes, next->first);
      continue;
    }
    const uint64_t bytes = 64 * (1 + random() % (uint64_t{1} << random() % 17));
    if (const BlockId hole = heap.find(0, bytes)) {
      const BlockId id = heap.take(hole, bytes, heap.best_end(hole, bytes));
      const auto block = taken.emplace(heap[id].address, bytes).first;
      ASSERT_LE(std::prev(block)->first + std::prev(block)->second, block->first);
      ASSERT_LE(block->first + bytes, std::next(block)->first);
      table.insert(block->first, id);
    } else {
      for (auto block = taken.begin(); block->second; ++block) {
        ASSERT_LT(std::next(block)->first - block->first - block->second, bytes + bytes / 32) << "it missed a hole";
      }
    }
  }
}

TEST(SizeClasses, FitAndWasteAtMostAQuarter) {
  for (size_t bytes = 0; bytes <= kLargestSmall; ++bytes) {
    ASSERT_GE(kClassBytes[class_of(bytes)], std::max<size_t>(bytes, 1));
    ASSERT_LE(kClassBytes[class_of(bytes)], std::max(bytes + 64, bytes + bytes / 4));
  }
}

// As tenure_malloc and tenure_free do it.
void* allocate(size_t bytes) {
  void* block = take_cached(bytes);
  return block ? block : process_malloc().allocate(bytes);
}

void release(void* block) {
  if (!keep_cached(block)) process_malloc().free(block);
}

TEST(Malloc, BlocksSurviveOtherThreadsFreesAndTrims) {
  std::array<std::atomic<size_t*>, 512> shared{};
  const auto check_and_release = [](size_t* block) {
    if (!block) return;
    EXPECT_EQ(block[*block / sizeof(size_t) - 1], *block);
    release(block);
  };
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int step = 0; step < 20'000; ++step) {
      const size_t bytes = 8 * (1 + random() % 600);
      auto* block = static_cast<size_t*>(allocate(bytes));
      block[0] = block[bytes / sizeof(size_t) - 1] = bytes;
      check_and_release(shared[random() % shared.size()].exchange(block));
      if (step % 2000 == 0) trim(Space::host());
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)};
  }
  for (auto& block : shared) check_and_release(block);
  EXPECT_EQ(usage_by_space()[0].usage.used_bytes, 0U);
  trim(Space::host());
  EXPECT_EQ(usage_by_space()[0].usage.held_bytes, 0U);
}

TEST(Malloc, AThreadReturnsItsCacheWhenItEnds) {
  void* first = nullptr;
  void* second = nullptr;
  std::jthread([&] { release(first = allocate(3000)); }).join();
  std::jthread([&] { release(second = allocate(3000)); }).join();
  EXPECT_EQ(first, second);
}

}  // namespace
}  // namespace tenure::pool
