#include "hook/frees.hpp"

#include <mutex>
#include <utility>

#include "base/system.hpp"

namespace tenure::hook {
namespace {

// A forked child finds it unlocked.
constinit std::mutex* filter_mutex = nullptr;

[[gnu::tls_model("initial-exec")]] constinit thread_local BlockKeeper* innermost_keeper = nullptr;

}  // namespace

constinit BlockFilter followed_blocks;

void start_following_frees() { filter_mutex = new (system::allocate_fork_cleared_page()) std::mutex; }

void follow_free(const void* block, int change) {
  if (!filter_mutex) return;
  const std::lock_guard lock(*filter_mutex);
  followed_blocks.count(block, change);
}

bool keeps_block(void* block) noexcept {
  for (BlockKeeper* keeper = innermost_keeper; keeper && block; keeper = keeper->outer_) {
    if (keeper->block_ == block) return keeper->has_kept_ = true;
  }
  return false;
}

BlockKeeper::BlockKeeper(void* block) : block_(block), outer_(std::exchange(innermost_keeper, this)) {
  if (block_) follow_free(block_, +1);
}

BlockKeeper::~BlockKeeper() {
  if (block_) follow_free(block_, -1);
  innermost_keeper = outer_;
}

}  // namespace tenure::hook
