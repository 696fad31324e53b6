// What the process's malloc says of itself: glibc, jemalloc or tcmalloc.
#pragma once

#include <cstdint>

namespace tenure::agent {

// In bytes of address space, resident or not. All zero for an allocator that is not known.
struct AllocatorFigures {
  uint64_t in_use = 0;
  uint64_t free = 0;
  // glibc gives each large block a mapping of its own, which the two above leave out.
  bool has_separate_blocks = false;
  uint64_t in_separate_blocks = 0;
};

// Call it once, outside malloc, with the address of one of the allocator's functions.
void identify_allocator(const void* address);

AllocatorFigures allocator_figures();

}  // namespace tenure::agent
