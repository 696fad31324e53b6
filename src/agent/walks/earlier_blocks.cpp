#include "agent/walks/earlier_blocks.hpp"

#include <algorithm>
#include <bit>

#include "base/glibc_heap.hpp"

namespace tenure::agent {

using holders::Area;

std::vector<record::Suspect> largest_size_classes(std::span<const Area> areas,
                                                  const std::function<bool()>& is_cancelled) {
  constexpr size_t kMost = 12;
  constexpr uint64_t kLeastBytes = 256 * kKiB;
  std::array<std::pair<uint64_t, uint32_t>, 65> classes{};  // bytes, and the series
  uint64_t all = 0;
  list_blocks(areas, is_cancelled, [&](uint32_t series, const hook::LiveObject& block) {
    classes[series - kFirstSizeClass] = {classes[series - kFirstSizeClass].first + block.bytes, series};
    all += block.bytes;
  });
  std::ranges::sort(classes, std::greater{});
  std::vector<record::Suspect> suspects;
  for (const auto& [bytes, series] : std::span(classes).first(kMost)) {
    if (bytes >= std::max(kLeastBytes, all / 100)) suspects.push_back({record::Suspect::Kind::kObjects, {series}});
  }
  return suspects;
}

void list_blocks(std::span<const Area> areas, const std::function<bool()>& is_cancelled,
                 const std::function<void(uint32_t, const hook::LiveObject&)>& visit) {
  uintptr_t reached = 0;
  // Where the reader has to go back, what it said first stands: a block that has ended is dropped after the walk.
  const auto add = [&](uintptr_t block, size_t bytes) {
    if (bytes == 0 || block < reached) return;
    reached = block + bytes;
    visit(kFirstSizeClass + static_cast<uint32_t>(std::bit_width(bytes)), {block, bytes, 1, bytes, {}});
  };
  for (const Area& area : areas) {
    if (area.kind == Area::kSeparateBlocks) glibc_heap::end_of_separate_blocks(area.begin, area.end, add);
    if (area.kind == Area::kHeap) glibc_heap::for_each_block(area.begin, area.end, is_cancelled, add);
  }
}

}  // namespace tenure::agent
