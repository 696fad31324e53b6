// Each kind of call of the malloc family, made so that the thread's hook::Meter learns its effect.
#pragma once

#include <cstddef>

#include "hook/meter.hpp"

namespace tenure::agent {

// The allocator's malloc_usable_size. It is set before any of these is used.
using UsableSize = size_t (*)(void* block) noexcept;
inline constinit UsableSize usable_size = nullptr;

inline int64_t size_of_block(void* block) { return block ? static_cast<int64_t>(usable_size(block)) : 0; }

template <class... Sizes>
void* call_metered(void* (*allocate)(size_t, Sizes...) noexcept, size_t first, Sizes... rest) {
  void* block = allocate(first, rest...);
  hook::Meter::add(size_of_block(block));
  return block;
}

inline void* call_metered(void* (*reallocate)(void*, size_t) noexcept, void* block, size_t bytes) {
  const int64_t before = size_of_block(block);
  void* moved = reallocate(block, bytes);
  if (moved || bytes == 0) hook::Meter::add(size_of_block(moved) - before);
  return moved;
}

inline int call_metered(int (*allocate)(void**, size_t, size_t) noexcept, void** block, size_t alignment,
                        size_t bytes) {
  const int error = allocate(block, alignment, bytes);
  if (!error) hook::Meter::add(size_of_block(*block));
  return error;
}

inline void call_metered(void (*release)(void*) noexcept, void* block) {
  hook::Meter::add(-size_of_block(block));
  release(block);
}

}  // namespace tenure::agent
