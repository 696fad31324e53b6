// Engines' blocks outside the host's pool. A free names no space, so they are found in one table. Thread-safe.
#pragma once

#include "heap/account.hpp"
#include "pool/pool.hpp"

namespace tenure::heap {

// For a request that `account` has drawn for.
void* allocate_device_block(Account& account, lifetime::Space space, const pool::Request& request);

// Both are false for any other block. The free also repays.
bool free_device_block(void* block, void* stream) noexcept;
bool record_device_stream(void* block, void* stream);

uint64_t device_blocks_served();

}  // namespace tenure::heap
