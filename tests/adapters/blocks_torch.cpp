#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ParallelGuard.h>

#include <atomic>
#include <deque>

#include "engine_blocks.hpp"
#include "support.hpp"

void put_engine_on_pool(const tenure::Scope& scope) { tenure::pool_torch(scope); }

std::shared_ptr<void> take_block(size_t bytes) try {
  c10::Allocator* allocator = c10::GetDefaultCPUAllocator();
  return {allocator->raw_allocate(bytes), allocator->raw_deleter()};
} catch (const std::exception&) {
  return nullptr;
}

void* (*const exported_allocate)(size_t) = c10::alloc_cpu;
void (*const exported_free)(void*, size_t) = [](void* block, size_t) { c10::free_cpu(block); };

namespace {

constexpr size_t kLarge = 16 << 20;

void allocate_in_openmp_regions() {
  const std::optional<tenure::Scope> scope = scope_if_wanted();
  if (scope) put_engine_on_pool(*scope);
  std::atomic<uint64_t> served = 0;
#pragma omp parallel num_threads(3)
  served += c10::GetDefaultCPUAllocator()->allocate(kLarge).get() != nullptr;
  show("in a kernel", served.exchange(0));
#pragma omp parallel num_threads(3)
  {
    const c10::ParallelGuard as_in_parallel_for(true);
    served += take_block(kLarge) != nullptr;
  }
  show("in parallel_for", served);
  show("outside", take_block(kLarge) != nullptr);
}

// The devices' scopes have records of the same type as the CPU's, which are used again once their scope is gone.
void name_many_device_scopes() {
  put_engine_on_pool(tenure::Scope("gone"));
  std::deque<tenure::Scope> scopes;
  for (const int count : {300, 600}) {
    scopes.clear();
    for (int made = 0; made < count; ++made) {
      if (tenure_pool_torch_cuda(scopes.emplace_back("device").handle()) != TENURE_OK) std::exit(1);
    }
  }
  const auto block = take_block(8192);
  uint64_t misplaced = 0;
  for (const tenure::Scope& scope : scopes) misplaced += scope.usage().live_bytes;
  show("misplaced", misplaced);
}

}  // namespace

bool run_own_scenario(std::string_view name) {
  if (name == "openmp") {
    allocate_in_openmp_regions();
  } else if (name == "device-scopes") {
    name_many_device_scopes();
  } else {
    return false;
  }
  return true;
}
