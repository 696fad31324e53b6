#pragma once

#include "lifetime/types.hpp"

namespace tenure::lifetime {

// Thrown by an attempt that found no room, and has undone its own work.
struct Shortage {
  Handle scope;
  Space space;
  uint64_t bytes;
  Handle refuser = Handle::kNull;  // null if the system refused
};

}  // namespace tenure::lifetime
