#include "pool/lanes.hpp"

namespace tenure::pool {

uint32_t Lanes::find(const backend::CudaDevice& device, uint64_t identity) const {
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return lane.identity == identity && !lane.entries.empty() && &lane.entries.front().event->device() == &device;
  });
  return found == lanes_.end() ? 0 : static_cast<uint32_t>(found - lanes_.begin()) + 1;
}

std::optional<Capture> Capture::on(const backend::Stream& stream) {
  const bool is_one = backend::to_address(stream.handle) > backend::cuda::kPerThreadStream;
  const std::optional<uint64_t> id = is_one ? stream.capture() : std::nullopt;
  return id ? std::optional(Capture{*id, stream.handle}) : std::nullopt;
}

uint32_t Lanes::unused_lane() {
  auto unused = std::ranges::find_if(lanes_, [](const Lane& lane) { return lane.entries.empty() && !lane.capture; });
  if (unused == lanes_.end()) unused = lanes_.emplace(unused);
  return static_cast<uint32_t>(unused - lanes_.begin()) + 1;
}

uint32_t Lanes::lane_for(const Capture& capture) {
  const auto known = std::ranges::find_if(lanes_, [&](const Lane& lane) { return lane.capture == capture; });
  if (known != lanes_.end()) return static_cast<uint32_t>(known - lanes_.begin()) + 1;
  const uint32_t number = unused_lane();
  lanes_[number - 1].capture = capture;
  return number;
}

void Lanes::end_captures() {
  for (Lane& lane : lanes_) lane.capture.reset();
}

Fence Lanes::add(const backend::Stream& stream, uint64_t identity, BlockId block) {
  auto event = std::make_shared<const backend::Event>(stream);
  uint32_t number = find(*stream.device, identity);
  if (number == 0) {
    number = unused_lane();
    lanes_[number - 1].identity = identity;
  }
  lanes_[number - 1].entries.push_back({++last_number_, std::move(event), block});
  ++waiting_;
  return {number, last_number_};
}

Lanes::Events Lanes::last_events() const {
  Events events;
  for (const Lane& lane : lanes_) {
    if (!lane.entries.empty()) events.push_back(lane.entries.back().event);
  }
  return events;
}

}  // namespace tenure::pool
