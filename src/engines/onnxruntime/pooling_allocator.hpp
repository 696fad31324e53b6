// A heap, as ONNX Runtime's OrtAllocator.
#pragma once

#include "engines/onnxruntime/abi.hpp"
#include "heap/heap.hpp"

namespace tenure::engines::onnxruntime {

// Never freed: the engine does not own it, and an output may outlive its session and its environment.
struct PoolAllocator : Allocator {
  // `engines_own` serves what the pool cannot.
  PoolAllocator(heap::Heap& source, const OrtMemoryInfo* description, Allocator& engines_own);

  heap::Heap& heap;
  const OrtMemoryInfo* const memory;
  Allocator& fallback;
};

// See Pooling.
void start_tally() noexcept;
uint64_t end_tally() noexcept;

}  // namespace tenure::engines::onnxruntime
