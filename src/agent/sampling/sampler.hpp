// Picks allocations so that each byte has the same chance, and scales the picks back up without bias.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/stack.hpp"
#include "base/units.hpp"

namespace tenure::agent {

inline constexpr double kMeanSamplingGap = 512 * kKiB;

class Countdown {
 public:
  // The fast path: true about once in kMeanSamplingGap bytes, and at a thread's first call.
  bool passes(size_t bytes) { return __builtin_sub_overflow(left_, bytes, &left_); }

  // After `passes`: draws the next gap, and returns how many blocks like this one it stands for, or zero.
  double restart(size_t bytes);

 private:
  uint64_t draw();

  uint64_t left_ = 0;
  uint64_t random_ = 0;
};

// Whose code an address is in.
enum class Party { kProgram, kTenure, kAllocator, kSystem, kRuntime, kInterpreter };
Party party_at(const void* address);

// Tells `party_at` which module is the process's malloc.
void set_allocator_module(const void* address);

// The stack of a sampled allocation. It enters no runtime and takes none of the loader's locks.
StackId sampled_stack(const void* caller, Party party);

// Starts the recorder's thread once the process has shown itself to be more than a brief command.
void wake_for_sample(uint64_t bytes, Party party);

// A page that reads zero in a forked child, until it is set again. So no lock behind it is ever inherited.
void** allocate_fork_cleared_page();

}  // namespace tenure::agent
