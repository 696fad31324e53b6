// Remembers which stream work freed blocks wait for. A lane is one stream's events, oldest first.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "backend/stream.hpp"
#include "pool/range_heap.hpp"

namespace tenure::pool {

// A point in a lane. Numbers rise across all lanes, so a fence stays passed when its lane goes to another stream.
struct Fence {
  uint32_t lane = 0;  // from 1
  uint64_t number = 0;
};

// One stream's part in one graph capture.
struct Capture {
  uint64_t id = 0;
  backend::cuda::StreamHandle stream = nullptr;

  // Nothing for the handles that stand for several streams.
  static std::optional<Capture> on(const backend::Stream& stream);
  bool operator==(const Capture&) const = default;
};

class Lanes {
 public:
  using Events = std::vector<std::shared_ptr<const backend::Event>>;

  uint32_t count() const { return static_cast<uint32_t>(lanes_.size()); }
  bool idle() const { return waiting_ == 0; }

  // Zero if nothing waits for that stream.
  uint32_t find(const backend::CudaDevice& device, uint64_t identity) const;

  // Marks where the stream has got to. `block` is handed to `poll`'s caller when that is passed.
  Fence add(const backend::Stream& stream, uint64_t identity, BlockId block);

  // A lane without events, which stays the capture's until `end_captures`.
  uint32_t lane_for(const Capture& capture);
  const std::optional<Capture>& capture_of(uint32_t lane) const { return lanes_[lane - 1].capture; }
  void end_captures();

  bool passed(Fence fence) const {
    if (fence.number == 0) return true;
    const auto& entries = lanes_[fence.lane - 1].entries;
    return entries.empty() || entries.front().number > fence.number;
  }

  // Calls `on_passed(fence, block)` for each fence that the streams have reached since the last time.
  template <class OnPassed>
  void poll(OnPassed on_passed) {
    for (uint32_t index = 0; index < count(); ++index) {
      for (auto& entries = lanes_[index].entries; !entries.empty() && entries.front().event->done(); --waiting_) {
        on_passed(Fence{index + 1, entries.front().number}, entries.front().block);
        entries.pop_front();
      }
    }
  }

  // The newest event of each lane.
  Events last_events() const;

 private:
  struct Entry {
    uint64_t number;
    std::shared_ptr<const backend::Event> event;
    BlockId block;
  };
  struct Lane {
    uint64_t identity = 0;
    std::deque<Entry> entries;
    std::optional<Capture> capture;
  };

  uint32_t unused_lane();

  std::vector<Lane> lanes_;
  uint64_t last_number_ = 0;
  size_t waiting_ = 0;
};

}  // namespace tenure::pool
