// PyTorch on the pool.
#pragma once

#include <cstddef>

#include "lifetime/types.hpp"

namespace tenure::engines::torch {

// Each forwards to `original` what is not for the pool. `caller` is the return address of the engine's call.
struct Pooling {
  void* (*allocate)(void* (*original)(size_t), size_t bytes, const void* caller);
  void (*free)(void (*original)(void*), void* block) noexcept;
};

// These are libtenure's alone, and throw a Failure. Each names the scope of later blocks.
void put_on_pool(lifetime::Handle scope);
void put_devices_on_pool(lifetime::Handle scope);

// `start` comes first, and may throw. A refusal is PyTorch's OutOfMemoryError, and any other failure the host's
// std::runtime_error.
void* allocate_on_device(size_t bytes, int device, void* stream, void (*start)());
// False for a block that is not the pool's.
bool free_on_device(void* block, size_t bytes, int device, void* stream) noexcept;

// In place of PyTorch's statistics. The pool's two are of all its users, and its peak is never reset.
struct DeviceFigures {
  uint64_t allocated, peak_allocated, reserved, peak_reserved;
};
DeviceFigures figures_of_device(int device, bool resets_peak);
void empty_device_caches();

}  // namespace tenure::engines::torch
