// Fails each of the registry's own allocations in turn, in a fresh process so that no cache hides one.
#include <sys/wait.h>

#include <cstdlib>

#include "lifetime/source.hpp"
#include "support.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace {

long allocations_until_failure = -1;

void* allocate_or_fail(size_t bytes, size_t alignment) {
  void* block = nullptr;
  if (allocations_until_failure-- == 0 || posix_memalign(&block, alignment, bytes) != 0) throw std::bad_alloc();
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

namespace tenure::lifetime {
namespace {

enum Outcome { kRecovered = 10, kNeverFailed, kLeaked };

// A step that failed must have changed nothing, so repeating it must lead to the same end.
template <class Step>
auto insist(Step step) {
  try {
    return step();
  } catch (const std::bad_alloc&) {
    return step();
  }
}

Outcome run_failing_at(long allocation) {
  constexpr const char* kName = "a name that is too long to be stored in place";
  allocations_until_failure = allocation;
  int freed = 0;
  const tenure_destructor count = [](void* pointer, void*) { return ++*static_cast<int*>(pointer), 0; };
  const Handle top = insist([&] { return create_scope(process_scope(), kName); });
  const Handle model = insist([&] { return create_scope(top, "model"); });
  const Handle request = insist([&] { return create_scope(top, "request"); });
  insist([&] { set_budget(top, Space::kHost, 1000); });
  const Handle claim = insist([&] { return reserve(model, cuda_space(1), 500); });
  const ObjectSpec spec{
      .owner = model, .bytes = 600, .space = cuda_space(1), .type = kName, .address = &freed, .reservation = claim};
  const Handle weights = insist([&] { return adopt(spec, count); });
  const Handle context = insist([&] { return buffer(model, 100, kName); });
  const Handle result = insist([&] { return buffer(model, 200); });
  insist([&] { retain(context, weights); });
  insist([&] { retain(result, context); });
  const Handle held = insist([&] { return lease(result).handle; });
  insist([&] { move(weights, request); });
  bool right = insist([&] { return STATUS(retain(weights, result)); }) == TENURE_WOULD_CYCLE;
  right &= insist([&] { return STATUS(buffer(request, 701)); }) == TENURE_OVER_BUDGET;
  right &= insist([&] { return list(top); }).entries.size() == 6;
  right &= insist([&] { return live(request, cuda_space(1)) + live(top); }) == 900;
  right &= close(top) == TENURE_HELD && freed == 0;
  right &= insist([&] { return why(weights); }).entries.size() == 4;
  insist([] {
    record::Snapshot snapshot;
    snapshot_source().contribute(snapshot);
  });
  release(held);

  const bool failed = allocations_until_failure < 0;
  allocations_until_failure = -1;
  right &= freed == 1 && list(process_scope()).entries.size() == 1;
  right &= live(process_scope()) + live(process_scope(), cuda_space(1)) == 0;
#ifdef __SANITIZE_ADDRESS__
  right &= __lsan_do_recoverable_leak_check() == 0;
#endif
  return !right ? kLeaked : failed ? kRecovered : kNeverFailed;
}

TEST(Faults, EachFailedAllocationChangesAndLeaksNothing) {
  long allocation = 0;
  for (;; ++allocation) {
    const pid_t child = fork();
    if (child == 0) [&]() noexcept { _exit(run_failing_at(allocation)); }();
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == kNeverFailed) break;
    ASSERT_EQ(status, kRecovered << 8) << "failing allocation " << allocation;
  }
  std::printf("%ld allocations were failed\n", allocation);
  EXPECT_GT(allocation, 50);
}

}  // namespace
}  // namespace tenure::lifetime
