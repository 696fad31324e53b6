// Fails the heap's own allocations from each one on, in a fresh process so that no cache hides one.
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>

#include "unit/heap/support.hpp"

namespace {

thread_local long allocations_until_failure = -1;
thread_local bool failure_lasts = false;
thread_local bool failed = false;

void* allocate_or_fail(size_t bytes, size_t alignment) {
  const bool fails = allocations_until_failure == 0;
  if (!fails || !failure_lasts) --allocations_until_failure;
  failed |= fails;
  void* block = nullptr;
  if (fails || posix_memalign(&block, alignment, bytes) != 0) throw std::bad_alloc();
  return block;
}

}  // namespace

void* operator new(size_t bytes) { return allocate_or_fail(bytes, alignof(max_align_t)); }
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new(size_t bytes, std::align_val_t to) { return allocate_or_fail(bytes, static_cast<size_t>(to)); }
void* operator new[](size_t bytes, std::align_val_t to) { return operator new(bytes, to); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete[](void* block, size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { std::free(block); }

namespace tenure::heap {
namespace {

enum Outcome { kSound = 10, kNeverFailed, kUnsound };

uint64_t address_space() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<uint64_t>(getpagesize());
}

Outcome run_failing_at(long allocation, bool lasts) noexcept {
  start_once();
  const Handle scope = scope_in(lifetime::process_scope());
  limit(scope, 8 * kMiB);
  std::vector<void*> blocks;
  blocks.reserve(1000);
  uint64_t expected = 0;
  const uint64_t reserved = address_space();

  allocations_until_failure = allocation;
  failure_lasts = lasts;
  const auto request = [&](uint64_t bytes) {
    try {
      blocks.push_back(take(Heap::of(kType, scope), bytes));
      expected += cost(bytes);
    } catch (const std::exception&) {  // what an engine's hook turns into a refusal
    }
  };
  for (const uint64_t bytes : {uint64_t{100}, kMiB, 16 * kMiB}) request(bytes);
  for (int block = 0; block < 300; ++block) request(5000);
  pool::host_arenas().move_on();
  for (const uint64_t bytes : {100, 5000}) request(bytes);
  const long left = std::exchange(allocations_until_failure, -1);
  bool sound = live(scope) == expected && address_space() < reserved + 8 * kMiB * kMiB;

  allocations_until_failure = left;
  for (void* block : blocks) sound &= Heap::free(block);
  allocations_until_failure = -1;
  sound &= live(scope) == 0 && fits(Heap::of(kType, scope), 4 * kMiB) && lifetime::close(scope) == TENURE_RELEASED;
  return !sound ? kUnsound : failed ? kSound : kNeverFailed;
}

TEST(HeapFaults, EachFailedAllocationIsAtMostARefusal) {
  for (const bool lasts : {false, true}) {
    for (long allocation = 0;; ++allocation) {
      if (fork() == 0) _exit(run_failing_at(allocation, lasts));
      int status = 0;
      wait(&status);
      ASSERT_TRUE(WIFEXITED(status)) << "allocation " << allocation;
      if (WEXITSTATUS(status) == kNeverFailed && allocation > 0) break;
      ASSERT_EQ(WEXITSTATUS(status), kSound) << "allocation " << allocation;
    }
  }
}

}  // namespace
}  // namespace tenure::heap
