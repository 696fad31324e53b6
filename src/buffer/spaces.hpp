// Joins the registry's memory spaces to the pools.
#pragma once

#include <optional>

#include "backend/stream.hpp"
#include "lifetime/lifetime.hpp"
#include "tenure/buffer.h"

namespace tenure::buffer {

using backend::Address;
using lifetime::fail;
using lifetime::Handle;
using lifetime::ObjectSpec;
using lifetime::Space;

// From now on plain buffers come from the pools. Call it once.
void use_pools();

constexpr bool on_device(Space space) { return space >= lifetime::cuda_space(0); }
constexpr backend::Space to_backend(Space space) {
  if (on_device(space)) return backend::Space::cuda(static_cast<int>(space) - static_cast<int>(TENURE_CUDA(0)));
  return space == Space::kHost ? backend::Space::host() : backend::Space::pinned();
}
// Refuses a space that is no device, or one that is not there.
backend::CudaDevice& device_of(Space space);

// Zero if there is no room. `flags` are TENURE_ZEROED and TENURE_LONG_LIVED. With a stream, the block is ready only in
// that stream's order.
Address take_block(Space space, uint64_t bytes, uint64_t alignment, uint32_t flags,
                   std::optional<backend::Stream> stream = std::nullopt);
// With a stream, its queued work may still use the block.
void give_block(Space space, Address block, std::optional<backend::Stream> stream = std::nullopt) noexcept;

// Such as `buffer "weights"`, for errors.
std::string label_of(Handle object);

}  // namespace tenure::buffer
