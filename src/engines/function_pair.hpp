// For an engine that gets all its host memory from one pair of exported functions.
#pragma once

#include <atomic>

#include "engines/pools.hpp"
#include "heap/heap.hpp"

namespace tenure::engines {

// The agent stands in for every pair and calls the engine's pooling itself, so no library needs to be changed.
void rely_on_agent();
// From now on, an engine with no scope of its own charges the process's.
void pool_pairs_by_default();
void divert_frees_with(FreeDiversion diversion);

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
  heap::Heap* heap(const record::Type& blocks) noexcept {
    heap::Heap* named = named_.get();
    return named ? named : default_heap(blocks);
  }

  // Null for the engine's own function, which also takes over when the pool fails. Throws only a budget's Failure.
  static void* allocate(heap::Heap& heap, size_t bytes, bool long_lived) {
    try {
      return heap.allocate(lifetime::Space::kHost, bytes, long_lived);
    } catch (const std::exception& error) {
      if (heap::is_over_budget(error)) throw;
      return nullptr;
    }
  }
  // The same for a caller outside the engine's library. It may know that the pair is malloc's, and call `free`.
  void* allocate_for_other_module(heap::Heap& heap, size_t bytes, bool long_lived);

  // False if the block is for the engine's own function.
  bool free(void* block) const noexcept {
    if (!used_.load(std::memory_order_relaxed)) return false;
    if (has_diverted_.load(std::memory_order_relaxed)) [[unlikely]]
      end_diversion(block);
    return heap::Heap::free(block);
  }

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

  heap::Heap* default_heap(const record::Type& blocks) noexcept;
  static void end_diversion(void* block) noexcept;
  void redirect(const char* engine, void* allocate, void* free);

  const Names names_;
  heap::NamedHeap named_;
  std::atomic<const Default*> defaults_ = nullptr;
  std::atomic<bool> used_ = false;
  std::atomic<bool> has_diverted_ = false;
  std::atomic<void*> original_allocate_ = nullptr;
  std::atomic<void*> original_free_ = nullptr;
};

}  // namespace tenure::engines
