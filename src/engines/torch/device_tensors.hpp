// What PyTorch's caching allocator says of a GPU. Use these inside `observe`.
#pragma once

#include "engines/torch/abi.hpp"

namespace tenure::engines::torch {

struct CacheFigures {
  int device;
  uint64_t allocated_bytes;
  uint64_t reserved_bytes;
};

// `change` is negative for a free. It is the block's size, which is the tensor's rounded up.
void device_tensor_changed(const void* block, int64_t change, CacheFigures cache);
void device_tensor_refused(uint64_t bytes, CacheFigures cache);

}  // namespace tenure::engines::torch
