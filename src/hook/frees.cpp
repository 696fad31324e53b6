#include "hook/frees.hpp"

#include <mutex>
#include <utility>

#include "base/system.hpp"

namespace tenure::hook {
namespace {

// A forked child finds it unlocked.
constinit std::mutex* filter_mutex = nullptr;

[[gnu::tls_model("initial-exec")]] constinit thread_local void* block_to_keep = nullptr;

}  // namespace

constinit BlockFilter followed_blocks;

void start_following_frees() { filter_mutex = new (system::allocate_fork_cleared_page()) std::mutex; }

void follow_free(const void* block, int change) {
  if (!filter_mutex) return;
  const std::lock_guard lock(*filter_mutex);
  followed_blocks.count(block, change);
}

bool destroy_but_keep_block(void* block, const std::function<void()>& destroy) {
  void* const outer = std::exchange(block_to_keep, block);
  follow_free(block, +1);
  destroy();
  follow_free(block, -1);
  return std::exchange(block_to_keep, outer) == nullptr;
}

bool keeps_block(void* block) noexcept {
  if (!block || block != block_to_keep) return false;
  block_to_keep = nullptr;
  return true;
}

}  // namespace tenure::hook
