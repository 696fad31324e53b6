#include "engines/function_pair.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "hook/imports.hpp"

namespace tenure::engines {
namespace {

using hook::CallSlot;

constinit std::atomic<bool> has_agent = false;
constinit std::atomic<bool> pools_by_default = false;
constinit std::atomic_flag redirecting;

// Two threads must not lock and unlock the same page.
struct RedirectingTurn {
  RedirectingTurn() {
    while (redirecting.test_and_set()) std::this_thread::yield();
  }
  ~RedirectingTurn() { redirecting.clear(); }
};

}  // namespace

void rely_on_agent() { has_agent = true; }
void pool_pairs_by_default() { pools_by_default = true; }

// A block may be freed by any module, but only the engine's own is sure to have its frees redirected too.
void FunctionPair::redirect(const char* engine, void* allocate, void* free) {
  const RedirectingTurn turn;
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
  named_ = &heap;
}

heap::Heap* FunctionPair::default_heap(const record::Type& blocks) {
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
}

}  // namespace tenure::engines
