// Buffers that have a block of the pool to themselves.
#pragma once

#include "buffer/queue.hpp"

namespace tenure::buffer {

// With only these, and no stream, a buffer needs no payload.
inline constexpr uint32_t kPlainFlags = TENURE_ZEROED | TENURE_LONG_LIVED;

// The caller has checked the arguments. `flags` are those of tenure_buffer_options.
Handle allocate_from_pool(ObjectSpec spec, uint64_t alignment, uint32_t flags, QueuePtr home);

}  // namespace tenure::buffer
