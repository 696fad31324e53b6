#include "plan/overlaps.hpp"

#include <algorithm>

namespace tenure::plan {
namespace {

constexpr size_t kMostPieces = 10'000;
constexpr size_t kMostEntries = 2'000'000;

// Pieces of the same two items may meet more than once; the widest separation holds.
void merge_repeats(std::vector<Overlaps::Neighbour>& list) {
  std::ranges::sort(list, {}, &Overlaps::Neighbour::item);
  size_t kept = 0;
  for (const Overlaps::Neighbour& next : list) {
    if (kept > 0 && list[kept - 1].item == next.item) {
      list[kept - 1].above = std::max(list[kept - 1].above, next.above);
      list[kept - 1].below = std::max(list[kept - 1].below, next.below);
    } else {
      list[kept++] = next;
    }
  }
  list.resize(kept);
}

}  // namespace

bool Overlaps::affordable(const Part& part) {
  if (part.pieces.size() > kMostPieces) return false;
  std::vector<size_t> started(part.load.size() + 1);
  for (const Piece& piece : part.pieces) ++started[piece.first + 1];
  for (size_t section = 1; section < started.size(); ++section) started[section] += started[section - 1];
  size_t entries = 0;
  for (const Piece& piece : part.pieces) {
    entries += (piece.last - piece.first) + 2 * (started[piece.last] - started[piece.first]);
  }
  return entries <= kMostEntries;
}

Overlaps::Overlaps(const Part& part)
    : neighbours(part.items.size()), members(part.load.size()), peak_load(part.items.size()) {
  for (uint32_t item = 0; item < part.items.size(); ++item) {
    for (const Piece& piece : part.pieces_of(part.items[item])) {
      for (uint32_t section = piece.first; section < piece.last; ++section) {
        members[section].push_back({item, piece.begin, piece.end, piece.weight});
        peak_load[item] = std::max(peak_load[item], part.load[section]);
      }
    }
  }
  // Of two pieces that meet, one is live in the first section of the other.
  for (uint32_t item = 0; item < part.items.size(); ++item) {
    for (const Piece& piece : part.pieces_of(part.items[item])) {
      for (const Member& other : members[piece.first]) {
        if (other.item == item) continue;
        const Bytes above = std::max<Bytes>(piece.end - other.begin, 0);
        const Bytes below = std::max<Bytes>(other.end - piece.begin, 0);
        neighbours[item].push_back({other.item, above, below});
        neighbours[other.item].push_back({item, below, above});
      }
    }
  }
  for (auto& list : neighbours) merge_repeats(list);
}

}  // namespace tenure::plan
