// Copies that are counted and timed, for each device and direction.
#pragma once

#include "backend/transfer.hpp"
#include "buffer/queue.hpp"

namespace tenure::buffer {

// Returns the point at which the bytes will have arrived; null if they have.
Mark transfer(backend::Location target, backend::Location source, uint64_t bytes, const Queue* queue);

// Leaves `size` zero.
tenure_traffic traffic_of(Space device, uint32_t direction);

}  // namespace tenure::buffer
