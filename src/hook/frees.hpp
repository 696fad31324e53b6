// Lets a hook hear of a block's `free`. The agent's own `free` asks here about every block.
#pragma once

#include <functional>

#include "hook/block_filter.hpp"

namespace tenure::hook {

// Of the blocks that someone follows.
extern constinit BlockFilter followed_blocks;

// Until this is called, no block can be followed.
void start_following_frees();
// Adds one to, or takes one from, the number of those who follow the block.
void follow_free(const void* block, int change);

// Calls `destroy`, but if that frees `block` the block stays allocated, and is the caller's to free. Returns whether.
bool destroy_but_keep_block(void* block, const std::function<void()>& destroy);
// For `free`: whether it must leave this block alone.
bool keeps_block(void* block) noexcept;

}  // namespace tenure::hook
