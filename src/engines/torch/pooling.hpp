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

void* allocate_on_device(size_t bytes, int device, void* stream);

}  // namespace tenure::engines::torch
