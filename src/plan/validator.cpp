#include "plan/validator.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.hpp"

namespace tenure::plan {
namespace {

struct PlacedEvent {
  uint32_t space;
  bool starts;
  int64_t time;
  uint64_t begin;
  uint64_t end;
  size_t buffer;
};

void add_events(const Problem& problem, size_t index, uint64_t offset, std::vector<PlacedEvent>& events) {
  const Buffer& buffer = problem.buffers()[index];
  for_each_extent(buffer, [&](const Extent& extent) {
    events.push_back({buffer.space, true, extent.lower, offset + extent.begin, offset + extent.end, index});
    events.push_back({buffer.space, false, extent.upper, offset + extent.begin, offset + extent.end, index});
  });
}

std::optional<Fault> find_collision(const Problem& problem, std::vector<PlacedEvent>& events) {
  std::ranges::sort(events, {}, [](const PlacedEvent& e) { return std::tie(e.space, e.time, e.starts, e.buffer); });
  std::map<uint64_t, const PlacedEvent*> live_by_end;
  for (const PlacedEvent& event : events) {
    if (!event.starts) {
      live_by_end.erase(event.end);
      continue;
    }
    const auto next = live_by_end.upper_bound(event.begin);
    if (next != live_by_end.end() && next->second->begin < event.end) {
      const auto [first, second] = std::minmax(event.buffer, next->second->buffer);
      return Fault{second, strf("buffers '{}' and '{}' both use byte {} at time {}",
                                printable(problem.buffers()[first].id), printable(problem.buffers()[second].id),
                                std::max(event.begin, next->second->begin), event.time)};
    }
    live_by_end.emplace_hint(next, event.end, &event);
  }
  return std::nullopt;
}

Fault fault_of(const Problem& problem, size_t buffer, std::string_view fault) {
  return {buffer, strf("buffer '{}' {}", printable(problem.buffers()[buffer].id), fault)};
}

uint64_t chunk_size(const Problem& problem, const Buffer& buffer) {
  return problem.spaces()[buffer.space].max_chunk.value_or(UINT64_MAX);
}

}  // namespace

std::optional<Fault> find_fault(const Problem& problem, std::span<const uint64_t> offsets) {
  if (offsets.size() != problem.buffers().size()) {
    return Fault{0, strf("{} for {}", plural(offsets.size(), "offset"), plural(problem.buffers().size(), "buffer"))};
  }
  std::vector<PlacedEvent> events;
  events.reserve(2 * offsets.size());
  for (size_t index = 0; index < offsets.size(); ++index) {
    const Buffer& buffer = problem.buffers()[index];
    const uint64_t offset = offsets[index];
    const uint64_t chunk = chunk_size(problem, buffer);
    if (offset >= UINT64_MAX - buffer.size) return fault_of(problem, index, "ends beyond the last address");
    if (offset % chunk % buffer.alignment != 0) return fault_of(problem, index, "is not aligned");
    if (offset % chunk + buffer.size > chunk) return fault_of(problem, index, "lies across the end of a chunk");
    if (buffer.fixed_offset.value_or(offset) != offset) return fault_of(problem, index, "is not at its fixed offset");
    add_events(problem, index, offset, events);
  }
  return find_collision(problem, events);
}

std::optional<Fault> find_fault(const Problem& problem, const Plan& plan) {
  if (auto fault = find_fault(problem, plan.offsets)) return fault;
  if (plan.spaces.size() != problem.spaces().size()) return Fault{0, "the plan is for other spaces"};
  for (size_t index = 0; index < plan.offsets.size(); ++index) {
    const Buffer& buffer = problem.buffers()[index];
    const std::vector<uint64_t>& chunks = plan.spaces[buffer.space].chunks;
    const uint64_t chunk = plan.offsets[index] / chunk_size(problem, buffer);
    const uint64_t end = plan.offsets[index] % chunk_size(problem, buffer) + buffer.size;
    if (buffer.size > 0 && (chunk >= chunks.size() || end > chunks[chunk])) {
      return fault_of(problem, index, "ends beyond the size planned for its space");
    }
  }
  for (size_t index = 0; index < plan.spaces.size(); ++index) {
    const SpacePlan& planned = plan.spaces[index];
    const Space& space = problem.spaces()[index];
    const uint64_t total = std::reduce(planned.chunks.begin(), planned.chunks.end());
    if (total != planned.required || (planned.fit == Fit::kFits) != (total <= space.capacity.value_or(total))) {
      return Fault{0, strf("the size or the fit of {} is misstated", printable(space.name))};
    }
  }
  return std::nullopt;
}

std::optional<Fault> find_fault_in_fixed(const Problem& problem) {
  std::vector<PlacedEvent> events;
  for (size_t index = 0; index < problem.buffers().size(); ++index) {
    if (const auto offset = problem.buffers()[index].fixed_offset) add_events(problem, index, *offset, events);
  }
  return find_collision(problem, events);
}

}  // namespace tenure::plan
