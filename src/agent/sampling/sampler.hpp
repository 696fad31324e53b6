// Picks allocations so that each byte has the same chance, and scales the picks back up without bias.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/stack.hpp"
#include "runtimes/marks.hpp"

namespace tenure::agent {

// The mean number of bytes between picks is 512 KiB, unless this is called first.
void set_sampling_gap(uint64_t bytes);

class Countdown {
 public:
  // The fast path: true about once in each gap, and at a thread's first call.
  bool passes(size_t bytes) { return __builtin_sub_overflow(left_, bytes, &left_); }

  // After `passes`: draws the next gap, and returns how many blocks like this one it stands for, or zero.
  double restart(size_t bytes);

 private:
  uint64_t draw();

  uint64_t left_ = 0;
  uint64_t random_ = 0;
};

using runtimes::Author;

// Whose code an address is in. A library counts as the user's, since it allocates for the user.
Author author_at(const void* address);

// Tells `author_at` which module is the process's malloc.
void set_allocator_module(const void* address);

struct SampledStack {
  StackId id;
  bool is_runtimes_own = false;
};

// The stack of a sampled allocation. It enters no runtime and takes none of the loader's locks.
SampledStack sampled_stack(const void* caller, Author author);

// Starts the recorder's thread once the process has shown itself to be more than a brief command.
void wake_for_sample(uint64_t bytes, Author author);

}  // namespace tenure::agent
