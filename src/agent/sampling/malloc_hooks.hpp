#pragma once

#include "hook/object.hpp"

namespace tenure::agent {

// Until this is called, the malloc family only forwards.
void start_sampling_malloc();
// Stands in for `new` and `new[]`, where the allocator has its own that pass malloc by.
void* sampled_new(size_t bytes);

void forget_sampled_block(const void* block);

// A function of the allocator that stands behind the hooks.
const void* allocator_address();

void list_sampled_blocks(const hook::Census& census);

}  // namespace tenure::agent
