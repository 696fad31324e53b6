// Puts a real engine on the pool with the library's public call, and finds the functions that the engine then calls.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <string>

#include "base/error.hpp"

namespace tenure::bench {

// From a library that run.py has preloaded.
template <class Function>
Function* preloaded(const char* symbol) {
  if (void* found = dlsym(RTLD_DEFAULT, symbol)) return reinterpret_cast<Function*>(found);
  throw InputError(std::string("no library with ") + symbol + " is preloaded");
}

// What libc10's import slots for c10::alloc_cpu and c10::free_cpu hold.
struct TorchCalls {
  void* (*allocate)(size_t);
  void (*free)(void*);
};

// The OrtAllocator that is registered with the engine's environment.
struct OnnxRuntimeCalls {
  void* allocator;
  void* (*allocate)(void*, size_t);
  void (*free)(void*, void*);
};

// Each charges a new scope that has a budget, and checks that a block shows in it. They throw InputError.
TorchCalls pool_torch();
OnnxRuntimeCalls pool_onnxruntime();

}  // namespace tenure::bench
