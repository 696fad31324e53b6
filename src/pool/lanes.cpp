#include "pool/lanes.hpp"

namespace tenure::pool {

uint32_t Lanes::find(const backend::CudaDevice& device, uint64_t identity) const {
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return lane.identity == identity && !lane.entries.empty() && &lane.entries.front().event->device() == &device;
  });
  return found == lanes_.end() ? 0 : static_cast<uint32_t>(found - lanes_.begin()) + 1;
}

Fence Lanes::add(const backend::Stream& stream, uint64_t identity, BlockId block) {
  auto event = std::make_shared<const backend::Event>(stream);
  uint32_t number = find(*stream.device, identity);
  if (number == 0) {
    auto unused = std::ranges::find_if(lanes_, [](const Lane& lane) { return lane.entries.empty(); });
    if (unused == lanes_.end()) unused = lanes_.emplace(unused);
    unused->identity = identity;
    number = static_cast<uint32_t>(unused - lanes_.begin()) + 1;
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
