// The three ways in which a pool gives memory back: before it grows, when asked, and as time passes.
#include <thread>

#include "pool/pool.hpp"

namespace tenure::pool {
namespace {

// Work done between chances for other threads to take the lock.
constexpr uint64_t kStepBytes = 64 * kMiB;
constexpr BlockId kStepIds = 4096 * kIdStep;

}  // namespace

void Pool::make_room(const Block& block) {
  const Segments::Shortfall shortfall = segments_.shortfall(block);
  const uint64_t wanted = segments_.held_bytes() + shortfall.bytes;
  if (wanted <= allowance_) return;
  // Pages that are needed again were not stranded after all. Allowing for them lets every steady loop settle.
  allowance_ += std::min(shortfall.evicted_bytes, wanted - allowance_);
  if (wanted > allowance_) release_stranded(wanted - allowance_);
}

void Pool::release_stranded(uint64_t bytes) {
  uint64_t released = 0;
  for (const bool long_lived : {true, false}) {
    heap_.each_free(list_of(0, long_lived), traits_.group_bytes, [&](BlockId id) {
      if (released < bytes) released += segments_.release(heap_[id], Release::kStranded, bytes - released);
      return released < bytes;
    });
  }
}

// The free plain segments that a new one of `bytes` can stand in for.
void Pool::release_superseded(ListId list, uint64_t bytes) {
  heap_.each_free(list, std::max(traits_.segment_bytes, bytes / kWidestSplit), [&](BlockId id) {
    if (heap_[id].bytes < bytes) release_block(id, Release::kAll, UINT64_MAX);
    return true;
  });
}

uint64_t Pool::release_block(BlockId id, Release which, uint64_t enough) {
  const Block& block = heap_[id];
  const uint64_t held = segments_.held_bytes();
  const bool whole_segment = block.before == kNoBlock && block.after == kNoBlock;
  if (segments_.release(block, which, enough) < enough && whole_segment &&
      (which == Release::kAll || !segments_.is_warm(block))) {
    segments_.remove(block.notes.segment);
    heap_.remove(id);
  }
  return held - segments_.held_bytes();
}

uint64_t Pool::release_all(std::unique_lock<PoolLock>& lock, Release which) {
  uint64_t released = 0;
  uint64_t pause_at = kStepBytes;
  for (BlockId id = kIdStep; id < heap_.end();) {
    if (heap_[id].list <= list_of(0, true)) released += release_block(id, which, pause_at - released);
    if (released < pause_at) {
      id += kIdStep;
      if (id % kStepIds != 0) continue;
    }
    lock.unlock();
    std::this_thread::sleep_for(2 * BriefLock::kNap);
    lock.lock();
    pause_at = released + kStepBytes;
  }
  if (released) allowance_ = segments_.held_bytes();
  if (heap_.end() > kStepIds && segments_.empty() && lanes_.idle()) {
    heap_.reset();
    live_ = {};
  }
  return released;
}

uint64_t Pool::trim() {
  if (abandoned()) return 0;
  std::unique_lock lock(mutex_);
  poll();
  shrink_quarantine(0);
  return release_all(lock, Release::kAll);
}

bool Pool::sweep() {
  if (abandoned()) return false;
  std::unique_lock lock(mutex_);
  if (ticks_left_ == 0) return false;
  poll();
  if (lanes_.idle()) --ticks_left_;
  segments_.tick();
  release_all(lock, Release::kIdle);
  return ticks_left_ > 0;
}

}  // namespace tenure::pool
