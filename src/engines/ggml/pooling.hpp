// ggml on the pool.
#pragma once

#include <cstddef>

#include "lifetime/types.hpp"
#include "record/containment.hpp"

namespace tenure::engines::ggml {

// Each forwards to `original` what is not for the pool. `caller` is the return address of ggml's call. Unless the
// program has named a scope, the block counts as `blocks`.
struct Pooling {
  void* (*allocate)(void* (*original)(size_t), size_t bytes, const void* caller, const record::Type& blocks) noexcept;
  void (*free)(void (*original)(void*, size_t), void* block, size_t bytes) noexcept;
};

// libtenure's alone. Later blocks count as `blocks` of that scope. Throws a Failure.
void put_on_pool(const record::Type& blocks, lifetime::Handle scope);

}  // namespace tenure::engines::ggml
