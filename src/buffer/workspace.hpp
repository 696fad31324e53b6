// Scopes for loops, whose buffers are cut from one block. include/tenure/buffer.h states the rules.
#pragma once

#include "buffer/queue.hpp"

namespace tenure::buffer {

struct WorkspaceSpec {
  Handle owner = Handle::kNull;
  std::string_view name;
  StackId site = StackId::kUnknown;
  Space space = Space::kHost;
  uint32_t overflow = TENURE_GROW;
  uint64_t bytes = 0;
  uint32_t learning_cycles = 0;
  Handle stream = Handle::kNull;
};

Handle create_workspace(const WorkspaceSpec& spec);
tenure_status reset_workspace(Handle workspace);
// Leaves `size` zero.
tenure_workspace_info inspect_workspace(Handle workspace);

// Null if the buffer is not for a workspace of its space.
Handle allocate_in_workspace(const ObjectSpec& spec, uint64_t alignment, uint32_t flags, const QueuePtr& queue);

// While it is false, an allocation need not ask whether its scope is one.
inline constinit std::atomic<uint32_t> workspace_counts[lifetime::kSpaceCount] = {};
inline bool any_workspace(Space space) {
  return workspace_counts[index_of(space)].load(std::memory_order_relaxed) != 0;
}

// In all blocks, as the pool rounds them.
uint64_t workspace_bytes(Space space);

}  // namespace tenure::buffer
