// Sorts the process's anonymous memory by who made it.
#pragma once

#include <vector>

#include "agent/sampling/interval_map.hpp"

namespace tenure::agent {

enum Use {
  kUnknown,
  kHeap,            // glibc's
  kSeparateBlocks,  // glibc's large blocks
  kAllocator,       // another malloc's
  kStack,
  kModuleData,
  kOwn,  // the recorder's
  kManaged,
  kInterpreted,
  kPool,
  kOther,
  kUses
};

// In rising order.
std::vector<Interval<Use>> ranges_by_use();

}  // namespace tenure::agent
