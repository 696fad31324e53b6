// For an engine that gets all its host memory from one pair of exported functions.
#pragma once

#include <atomic>

#include "heap/heap.hpp"

namespace tenure::engines {

// The agent stands in for every pair and calls the engine's pooling itself, so no library needs to be changed.
void rely_on_agent();
// From now on, an engine with no scope of its own charges the process's.
void pool_pairs_by_default();

class FunctionPair {
 public:
  struct Names {
    const char* library;
    const char* allocate;
    const char* free;
  };

  explicit constexpr FunctionPair(Names names) : names_(names) {}

  // From now on the engine's new blocks are `blocks` of that scope. Unless there is an agent, its calls go to the two
  // functions. Throws a Failure if that cannot be arranged.
  void put_on_pool(const record::Type& blocks, lifetime::Handle scope, void* allocate, void* free);

  // Where a new block comes from; null for the engine's own function. By default it counts as `blocks`.
  heap::Heap* heap(const record::Type& blocks) {
    heap::Heap* named = named_.load(std::memory_order_acquire);
    return named ? named : default_heap(blocks);
  }

  // False if the block is for the engine's own function.
  bool free(void* block) const noexcept { return used_.load(std::memory_order_relaxed) && heap::Heap::free(block); }

  // The engine's own functions, once its calls are redirected.
  template <class Function>
  Function* original_allocate() const {
    return reinterpret_cast<Function*>(original_allocate_.load(std::memory_order_relaxed));
  }
  template <class Function>
  Function* original_free() const {
    return reinterpret_cast<Function*>(original_free_.load(std::memory_order_relaxed));
  }

 private:
  struct Default {
    const record::Type* blocks;
    heap::Heap* heap;
    const Default* next;
  };

  heap::Heap* default_heap(const record::Type& blocks);
  void redirect(const char* engine, void* allocate, void* free);

  const Names names_;
  std::atomic<heap::Heap*> named_ = nullptr;
  std::atomic<const Default*> defaults_ = nullptr;
  std::atomic<bool> used_ = false;
  std::atomic<void*> original_allocate_ = nullptr;
  std::atomic<void*> original_free_ = nullptr;
};

}  // namespace tenure::engines
