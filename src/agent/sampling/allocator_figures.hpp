// Which malloc the process has, and what jemalloc or tcmalloc says of itself.
#pragma once

#include <cstdint>

namespace tenure::agent {

// Call it once, outside malloc, with the address of one of the allocator's functions.
void identify_allocator(const void* address);

// Then see base/glibc_heap.hpp.
bool allocator_is_glibc();

// In bytes of address space, resident or not. All zero for any other allocator.
struct AllocatorFigures {
  uint64_t in_use = 0;
  uint64_t free = 0;
};
AllocatorFigures allocator_figures();

}  // namespace tenure::agent
