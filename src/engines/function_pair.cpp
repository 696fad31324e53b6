#include "engines/function_pair.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "engines/setup_lock.hpp"
#include "hook/imports.hpp"

namespace tenure::engines {
namespace {

using hook::CallSlot;

constinit std::atomic<bool> has_agent = false;
constinit std::atomic<bool> pools_by_default = false;
constinit FreeDiversion free_diversion{};

}  // namespace

void rely_on_agent() { has_agent = true; }
void pool_pairs_by_default() { pools_by_default = true; }
void divert_frees_with(FreeDiversion diversion) { free_diversion = diversion; }

// A block may be freed by any module, but only the engine's own is sure to have its frees redirected too.
void FunctionPair::redirect(const char* engine, void* allocate, void* free) {
  // Two threads must not lock and unlock the same page.
  const SetupLock lock;
  std::vector<CallSlot> allocations = hook::call_slots(names_.allocate);
  const std::vector<CallSlot> frees = hook::call_slots(names_.free);
  const auto own_free = [&](const CallSlot& allocation) {
    return std::ranges::find_if(frees, [&](auto& slot) { return slot.definition && slot.module == allocation.module; });
  };
  std::erase_if(allocations, [&](const CallSlot& slot) { return !slot.definition || own_free(slot) == frees.end(); });
  if (allocations.empty()) {
    const char* cause = hook::libraries_named(names_.library).empty()
                            ? "is not loaded. Load the engine first; one that is linked statically cannot be reached"
                            : "was linked so that its allocations cannot be redirected";
    lifetime::fail(TENURE_UNAVAILABLE, strf("{} cannot be put on the pool: {} {}", engine, names_.library, cause));
  }
  if (has_agent) return;
  if (!original_allocate_) {
    original_free_ = own_free(allocations.front())->definition;
    original_allocate_ = allocations.front().definition;
  }
  try {
    for (const CallSlot& slot : frees) hook::redirect(slot, free);
    for (const CallSlot& slot : allocations) hook::redirect(slot, allocate);
  } catch (const hook::RedirectError& error) {
    lifetime::fail(TENURE_UNAVAILABLE, error.what());
  }
}

void FunctionPair::put_on_pool(const record::Type& blocks, lifetime::Handle scope, void* allocate, void* free) {
  heap::Heap& heap = heap::Heap::of(blocks.name, scope);
  redirect(blocks.engine, allocate, free);
  heap.open();
  used_ = true;
  named_.set(&heap);
}

void* FunctionPair::allocate_for_other_module(heap::Heap& heap, size_t bytes, bool long_lived) {
  void* block = allocate(heap, bytes, long_lived);
  if (!block) return nullptr;
  if (free_diversion.begin && free_diversion.begin(block)) {
    has_diverted_ = true;
    return block;
  }
  heap::Heap::free(block);
  heap::notice("Blocks that other libraries take from an engine's allocator may be outside the pool and its budgets.");
  return nullptr;
}

void FunctionPair::end_diversion(void* block) noexcept { free_diversion.end(block); }

heap::Heap* FunctionPair::default_heap(const record::Type& blocks) noexcept try {
  if (!pools_by_default.load(std::memory_order_relaxed)) return nullptr;
  const Default* first = defaults_.load(std::memory_order_acquire);
  for (const Default* known = first; known; known = known->next) {
    if (known->blocks == &blocks) return known->heap;
  }
  heap::Heap* heap = &heap::Heap::of(blocks.name, lifetime::process_scope());
  used_ = true;
  // Of threads that race here, the loser only comes back once more.
  auto* added = new Default{&blocks, heap, first};
  if (!defaults_.compare_exchange_strong(first, added)) delete added;
  return heap;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace tenure::engines
