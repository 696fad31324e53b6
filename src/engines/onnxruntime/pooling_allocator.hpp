// A heap, as ONNX Runtime's OrtAllocator.
#pragma once

#include "engines/onnxruntime/abi.hpp"
#include "heap/heap.hpp"

namespace tenure::engines::onnxruntime {

// Never freed: the engine does not own it, and an output may outlive its session and its environment.
struct PoolAllocator : Allocator {
  // `address_in_engine` tells which loaded copy of the engine it serves.
  PoolAllocator(heap::Heap& source, const OrtMemoryInfo* description, const void* address_in_engine);

  heap::Heap& heap;
  const OrtMemoryInfo* const memory;
  const void* const engine;
};

}  // namespace tenure::engines::onnxruntime
