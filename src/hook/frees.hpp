// Lets a hook hear of a block's `free`. The agent's own `free` asks here about every block.
#pragma once

#include "hook/block_filter.hpp"

namespace tenure::hook {

// Of the blocks that someone follows.
extern constinit BlockFilter followed_blocks;

// Until this is called, no block can be followed.
void start_following_frees();
// Adds one to, or takes one from, the number of those who follow the block.
void follow_free(const void* block, int change);

// For `free`: whether it must leave this block alone.
bool keeps_block(void* block) noexcept;

// If this thread frees the block while one exists, the block stays allocated, and is the caller's to free. They nest.
class BlockKeeper {
 public:
  explicit BlockKeeper(void* block);
  BlockKeeper(const BlockKeeper&) = delete;
  ~BlockKeeper();

  bool has_kept() const { return has_kept_; }

 private:
  friend bool keeps_block(void* block) noexcept;

  void* const block_;
  BlockKeeper* const outer_;
  bool has_kept_ = false;
};

}  // namespace tenure::hook
