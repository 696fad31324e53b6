#pragma once

namespace tenure::agent {

// Until this is called, the malloc family only forwards.
void start_sampling_malloc();

void forget_sampled_block(const void* block);

// A function of the allocator that stands behind the hooks.
const void* allocator_address();

}  // namespace tenure::agent
