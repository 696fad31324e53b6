#include "plan/part.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace tenure::plan {
namespace {

// Smaller runs of buffers are joined, since each part has a fixed cost.
constexpr size_t kLeastItems = 32;

struct Event {
  int64_t time;
  bool starts;
  uint32_t piece;
};

void weigh_pieces(Part& part) {
  Bytes granule = part.has_windows ? 1 : part.max_chunk;
  for (const Item& item : part.items) granule = std::gcd(granule, item.alignment);
  for (Piece& piece : part.pieces) piece.weight = (piece.end - piece.begin + granule - 1) / granule * granule;
}

// Numbers the sections of a part whose pieces have `events`, and notes the space's peak.
void number_sections(Part& part, std::vector<Event>& events, SplitSpace& space) {
  std::ranges::sort(events, {}, [](const Event& event) { return std::pair(event.time, event.starts); });
  Bytes live = part.base;
  Bytes weight = 0;
  std::map<Bytes, int> paddings = {{0, 1}};  // how many live pieces have each
  const Event* previous = nullptr;
  for (const Event& event : events) {
    if (!event.starts && previous && previous->starts) {
      part.load.push_back(weight - paddings.rbegin()->first);
      if (live > space.peak) std::tie(space.peak, space.peak_time) = std::pair(live, previous->time);
    }
    Piece& piece = part.pieces[event.piece];
    (event.starts ? piece.first : piece.last) = static_cast<uint32_t>(part.load.size());
    const int sign = event.starts ? 1 : -1;
    live += sign * (piece.end - piece.begin);
    weight += sign * piece.weight;
    const auto padding = paddings.try_emplace(piece.weight - (piece.end - piece.begin)).first;
    padding->second += sign;
    if (padding->second == 0) paddings.erase(padding);
    previous = &event;
  }
  for (Item& item : part.items) {
    item.first = part.pieces_of(item).front().first;
    item.last = part.pieces_of(item).back().last;
  }
}

void add_item(const Buffer& buffer, uint32_t index, Part& part, std::vector<Event>& events) {
  Item item{
      .buffer = index,
      .first_piece = static_cast<uint32_t>(part.pieces.size()),
      .size = static_cast<Bytes>(buffer.size),
      .alignment = static_cast<Bytes>(buffer.alignment),
      .fixed_offset = buffer.fixed_offset ? static_cast<Bytes>(*buffer.fixed_offset) : -1,
      .hint = buffer.hint ? static_cast<Bytes>(std::min(*buffer.hint, kMaxBytes)) : -1,
      .duration = static_cast<double>(static_cast<uint64_t>(buffer.upper) - static_cast<uint64_t>(buffer.lower)),
  };
  for_each_extent(buffer, [&](const Extent& extent) {
    const uint32_t piece = item.first_piece + item.piece_count++;
    events.push_back({extent.lower, true, piece});
    events.push_back({extent.upper, false, piece});
    part.pieces.push_back({.begin = static_cast<Bytes>(extent.begin), .end = static_cast<Bytes>(extent.end)});
    part.has_windows |= extent.end - extent.begin < buffer.size;
  });
  if (item.piece_count > 0) part.items.push_back(item);
}

// A buffer that is live whenever any other is, such as a weight, can sink to the bottom of any plan at no cost if that
// keeps the others aligned. Without it, they often fall into several parts.
std::vector<uint32_t> take_foundation(const std::vector<Buffer>& buffers, std::vector<uint32_t>& members) {
  int64_t first_end = INT64_MAX;
  int64_t last_start = INT64_MIN;
  uint64_t alignment = 1;
  std::optional<uint32_t> stays;  // so that there is a part to measure
  for (const uint32_t index : members) {
    const Buffer& buffer = buffers[index];
    if (buffer.fixed_offset || std::max(alignment, buffer.alignment) % std::min(alignment, buffer.alignment)) return {};
    alignment = std::lcm(alignment, buffer.alignment);
    for_each_extent(buffer, [&](const Extent& extent) {
      first_end = std::min(first_end, extent.upper);
      last_start = std::max(last_start, extent.lower);
      stays = index;
    });
  }
  if (!stays) return {};
  std::vector<uint32_t> foundation;
  std::erase_if(members, [&](uint32_t index) {
    const Buffer& buffer = buffers[index];
    const bool sinks = index != stays && buffer.gaps.empty() && buffer.size > 0 && buffer.size % alignment == 0 &&
                       buffer.lower < std::min(first_end, buffer.upper) && last_start < buffer.upper;
    if (sinks) foundation.push_back(index);
    return sinks;
  });
  return foundation;
}

SplitSpace split_space(const Problem& problem, uint32_t space, std::vector<uint32_t>& members) {
  const std::vector<Buffer>& buffers = problem.buffers();
  // From here on nothing depends on the order in which the buffers were given.
  std::ranges::sort(members, {}, [&](uint32_t index) {
    const Buffer& buffer = buffers[index];
    return std::tuple(buffer.lower, buffer.upper, buffer.size, buffer.alignment, index);
  });
  SplitSpace result;
  const auto max_chunk = static_cast<Bytes>(problem.spaces()[space].max_chunk.value_or(0));
  if (max_chunk == 0) result.foundation = take_foundation(buffers, members);
  Bytes base = 0;
  for (const uint32_t index : result.foundation) base += static_cast<Bytes>(buffers[index].size);
  std::vector<Event> events;
  for (auto next = members.begin(); next != members.end();) {
    Part part{.space = space, .max_chunk = max_chunk, .base = base};
    events.clear();
    int64_t busy_until = INT64_MIN;
    for (; next != members.end() && (part.items.size() < kLeastItems || buffers[*next].lower < busy_until); ++next) {
      add_item(buffers[*next], *next, part, events);
      busy_until = std::max(busy_until, buffers[*next].upper);
    }
    weigh_pieces(part);
    number_sections(part, events, result);
    if (!part.items.empty()) result.parts.push_back(std::move(part));
  }
  for (const uint32_t index : result.foundation) result.peak_time = std::max(result.peak_time, buffers[index].lower);
  return result;
}

}  // namespace

Bytes Part::height(const Placement& placement) const {
  Bytes top = 0;
  for (size_t index = 0; index < items.size(); ++index) top = std::max(top, placement[index] + items[index].size);
  return top;
}

std::vector<SplitSpace> split(const Problem& problem) {
  std::vector<std::vector<uint32_t>> members(problem.spaces().size());
  for (uint32_t index = 0; index < problem.buffers().size(); ++index) {
    members[problem.buffers()[index].space].push_back(index);
  }
  std::vector<SplitSpace> spaces;
  spaces.reserve(members.size());
  for (uint32_t space = 0; space < members.size(); ++space)
    spaces.push_back(split_space(problem, space, members[space]));
  return spaces;
}

}  // namespace tenure::plan
