// Blocks that are freed but not yet ready for anyone: they wait for streams, for graphs, or in quarantine.
#include <cstring>

#include "backend/transfer.hpp"
#include "base/text.hpp"
#include "pool/memory_tools.hpp"
#include "pool/pool.hpp"

namespace tenure::pool {

// Each run of the graph then uses the block in the same order as the capture did.
bool Pool::stays_in_its_capture(BlockId id, std::span<const Stream> streams) const {
  const Block::Notes& notes = heap_[id].notes;
  if (!notes.in_graph || !notes.lane || streams.size() != 1 || !streams[0].device->usable()) return false;
  const auto recorded = recorded_streams_.find(id);
  if (recorded != recorded_streams_.end() && !std::ranges::equal(recorded->second, streams)) return false;
  const std::optional<Capture>& capture = lanes_.capture_of(notes.lane);
  return capture && capture == Capture::on(streams[0]);
}

void Pool::defer(BlockId id, std::span<const Stream> streams) {
  Block::Notes& notes = heap_[id].notes;
  if (stays_in_its_capture(id, streams)) {
    recorded_streams_.erase(id);
    return heap_.put(id, list_of(notes.lane, notes.long_lived));
  }
  std::vector<Fence> fences;
  bool in_graph = notes.in_graph;
  const auto add_fence = [&](const Stream& stream) {
    try {
      const std::optional<uint64_t> identity = stream.identity();
      heap_.need_lists(list_of(lanes_.count() + 2, false));
      if (identity) fences.push_back(lanes_.add(stream, *identity, id));
      in_graph |= !identity;
    } catch (const backend::Error&) {
      if (stream.device->usable()) throw;
    }
  };
  poll();
  std::ranges::for_each(streams, add_fence);
  if (const auto recorded = recorded_streams_.find(id); recorded != recorded_streams_.end()) {
    for (const Stream& stream : recorded->second) {
      if (std::ranges::count(streams, stream) == 0) add_fence(stream);
    }
    recorded_streams_.erase(recorded);
  }
  // The block may have been handed out while its previous user's work was still queued.
  const Fence inherited{notes.lane, notes.fence};
  if (!lanes_.passed(inherited) && std::ranges::count(fences, inherited.lane, &Fence::lane) == 0) {
    fences.push_back(inherited);
  }

  if (red_zone_) tools::note_freed(heap_[id].address, heap_[id].bytes);
  keep_sweeping();
  notes.in_graph = in_graph;
  if (fences.empty()) return retire(id);
  const bool own_fence = fences.size() == 1 && fences[0].number != inherited.number;
  if (!own_fence || in_graph || options_.checking) return waiters_.push_back({id, std::move(fences)});
  notes.lane = fences[0].lane;
  notes.fence = fences[0].number;
  heap_.put(id, list_of(notes.lane, notes.long_lived));
}

void Pool::poll() {
  if (lanes_.idle()) return;
  lanes_.poll([&](Fence fence, BlockId id) {
    // The block may since have been taken again, or merged into one that was freed later.
    const Block& block = heap_[id];
    if (block.list != kTaken && block.notes.fence == fence.number) make_ready(heap_.take(id, block.bytes));
  });
  std::erase_if(waiters_, [&](const Waiter& waiter) {
    const bool done = std::ranges::all_of(waiter.fences, [&](Fence fence) { return lanes_.passed(fence); });
    if (done) retire(waiter.block);
    return done;
  });
}

// No stream uses the block any more.
void Pool::retire(BlockId id) {
  const Block& block = heap_[id];
  if (block.notes.in_graph) return graph_blocks_.push_back(id);
  if (!options_.checking) return make_ready(id);
  const bool on_host = !traits_.space.on_device();
  if (on_host) tools::allow(block.address, block.bytes);
  try {
    backend::fill({traits_.space, block.address}, block.bytes, kPoison);
  } catch (const backend::Error&) {  // a lost device, which nobody can read either
  }
  if (on_host) tools::forbid(block.address, block.bytes);
  shrink_quarantine(kQuarantineBytes - std::min(block.bytes, kQuarantineBytes));
  quarantine_.push_back(id);
  quarantined_bytes_ += block.bytes;
}

void Pool::shrink_quarantine(uint64_t bytes) {
  while (quarantined_bytes_ > bytes) {
    const BlockId id = quarantine_.front();
    const Block block = heap_[id];
    quarantine_.pop_front();
    quarantined_bytes_ -= block.bytes;
    make_ready(id);
    if (traits_.space.on_device()) continue;
    tools::allow(block.address, block.bytes);
    const auto* first = static_cast<const uint8_t*>(backend::to_pointer(block.address));
    const auto* changed = std::find_if(first, first + block.bytes, [](uint8_t byte) { return byte != kPoison; });
    tools::forbid(block.address, block.bytes);
    if (changed != first + block.bytes && options_.on_corruption) {
      options_.on_corruption(strf("the {} block of {} at {:#x} was written to after it was freed, at offset {}",
                                  traits_.space.name(), format_size(block.bytes), block.address, changed - first));
    }
  }
}

void Pool::release_graph_blocks() {
  if (abandoned()) return;
  const std::lock_guard lock(mutex_);
  for (const Waiter& waiter : waiters_) heap_[waiter.block].notes.in_graph = false;
  for (uint32_t lane = 1; lane <= lanes_.count(); ++lane) {
    if (!lanes_.capture_of(lane)) continue;
    for (const bool long_lived : {false, true}) {
      while (const BlockId id = heap_.find(list_of(lane, long_lived), RangeHeap::kUnit)) {
        heap_[id].notes.in_graph = false;
        make_ready(heap_.take(id, heap_[id].bytes));
      }
    }
  }
  // A block that lives on must not pass for one of the capture that gets its lane next.
  for (BlockId id = kIdStep; id < heap_.end(); id += kIdStep) {
    if (heap_[id].notes.in_graph && heap_[id].notes.fence == 0) heap_[id].notes.lane = 0;
  }
  lanes_.end_captures();
  for (const BlockId id : std::exchange(graph_blocks_, {})) {
    heap_[id].notes.in_graph = false;
    retire(id);
  }
}

void Pool::wait_for_streams(const backend::CudaDevice* only) {
  if (abandoned()) return;
  std::unique_lock lock(mutex_);
  const Lanes::Events events = lanes_.last_events();
  lock.unlock();
  for (const auto& event : events) {
    try {
      if (!only || only == &event->device()) event->wait();
    } catch (const backend::Error&) {
      if (event->device().usable()) throw;
    }
  }
  lock.lock();
  poll();
}

}  // namespace tenure::pool
