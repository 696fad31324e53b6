#include "holders/native_heap.hpp"

#include <algorithm>
#include <numeric>

#include "base/glibc_heap.hpp"
#include "holders/memory_reader.hpp"

namespace tenure::holders {
namespace {

// Room for an allocator's header, or for the bases of a C++ object.
constexpr uint16_t kFirmSize = 256;
// A library may lay several arrays into one small block.
constexpr uint32_t kLargestRecord = 4096;
// Of a record that points at a part of a mapping, as a tensor does at its weights.
constexpr uint32_t kLargestView = 512;
constexpr uint16_t kAllFirm = UINT16_MAX;
// A block that was aligned to a page begins that far into its mapping.
constexpr uint64_t kLongestPadding = 4096 + 64;
// What a block near a target takes, in the search for owners.
constexpr uint64_t kBytesForEachNear = 48;
constexpr uint64_t kTopBit = uint64_t{1} << 63;

uint32_t clamped(uint64_t size) { return static_cast<uint32_t>(std::min<uint64_t>(size, UINT32_MAX)); }

[[noreturn]] void give_up_for_time() { throw GaveUp("The scan of native memory was interrupted, or ran out of time."); }

}  // namespace

NativeHeap::NativeHeap(std::vector<Area> areas, std::span<const Target> targets, uint64_t most_bytes,
                       const std::function<bool()>& is_cancelled)
    : areas_(std::move(areas)), most_bytes_(most_bytes) {
  list_blocks(is_cancelled);
  add_targets(targets);
  uintptr_t lowest = UINTPTR_MAX;
  uintptr_t highest = 0;
  for (const Block& block : blocks_) {
    const uintptr_t begin = block.key - kTopBit;
    lowest = std::min(lowest, begin);
    highest = std::max(highest, begin + block.size);
    for (uintptr_t at = begin >> 20 << 20; at < begin + block.size; at += 1 << 20)
      filter_[filter_index(at) / 64] |= uint64_t{1} << filter_index(at) % 64;
  }
  lowest_ = lowest - 1;
  span_ = highest + 1 - lowest;
  find_pointers(is_cancelled);
}

void NativeHeap::check_room() const {
  // With the table of referrers, which is made later.
  if (blocks_.size() * (sizeof(Block) + 8) + pointers_.size() * (sizeof(Pointer) + 4) > most_bytes_)
    throw GaveUp("There are too many blocks of native memory to scan within the walk's budget of memory.");
}

void NativeHeap::list_blocks(const std::function<bool()>& is_cancelled) {
  const auto add = [&](uintptr_t address, size_t size) {
    while (!blocks_.empty() && blocks_.back().key >= address + kTopBit) blocks_.pop_back();
    if (size) blocks_.push_back(Block{address + kTopBit, clamped(size), kFirmSize});
    check_room();
  };
  for (Area& area : areas_) {
    if (area.kind == Area::kSeparateBlocks) glibc_heap::end_of_separate_blocks(area.begin, area.end, add);
    // A busy heap may change too fast. What cannot be told apart is all taken to be in use.
    const auto walks = [&] { return glibc_heap::for_each_block(area.begin, area.end, is_cancelled, add); };
    if (area.kind == Area::kHeap && !walks() && !walks() && !walks()) {
      area.kind = Area::kOther;
      is_whole_ &= area.begin % glibc_heap::kHeapSize == 0 && !glibc_heap::starts_at(area.begin);
    }
    if (is_cancelled()) give_up_for_time();
  }
  malloc_blocks_ = blocks_.size();
}

void NativeHeap::add_targets(std::span<const Target> targets) {
  std::vector<uint32_t> order(targets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t index) { return targets[index].address(); });
  target_blocks_.resize(targets.size());
  for (const uint32_t index : order) {
    const Target& target = targets[index];
    const uint64_t key = target.address() + kTopBit;
    const std::optional<Pointer> around =
        target.is_mapping ? std::nullopt : find_in(0, malloc_blocks_, target.address());
    if (const uint64_t offset = around ? key - blocks_[around->block].key : UINT64_MAX; offset <= kLongestPadding) {
      blocks_[around->block].firm_size = static_cast<uint16_t>(offset + kFirmSize);
      target_blocks_[index] = around->block;
      continue;
    }
    // Whoever carved it out of a larger block may find it again without a pointer.
    if (blocks_.size() == malloc_blocks_ || blocks_.back().key != key) {
      blocks_.push_back(Block{key, clamped(std::max<uint64_t>(target.length, 1)),
                              target.is_mapping ? kAllFirm : kFirmSize,
                              around ? Reachability::kFirm : Reachability::kNone});
    }
    target_blocks_[index] = static_cast<uint32_t>(blocks_.size() - 1);
  }
  for (size_t at = 0; at < targets.size(); ++at) {
    if (targets[at].length == 0) blocks_[target_blocks_[at]].family = static_cast<uint8_t>(targets[at].suspect + 1);
  }
}

void NativeHeap::find_pointers(const std::function<bool()>& is_cancelled) {
  MemoryReader reader(is_cancelled);
  if (!reader) throw GaveUp("The process may not read its own page map.");
  first_pointer_.reserve(blocks_.size() + 1);
  for (uint32_t block = 0; block < malloc_blocks_; ++block) {
    first_pointer_.push_back(static_cast<uint32_t>(pointers_.size()));
    uintptr_t previous = 0;
    const auto visit = [&](uintptr_t word, uintptr_t) {
      if (!may_hold(word) || word == std::exchange(previous, word)) return;
      std::optional<Pointer> pointer = find(word);
      if (!pointer || pointer->block == block) return;
      // A large mapping covers addresses that were used before, and a buffer's unwritten part still has those.
      const Block& target = blocks_[pointer->block];
      if (target.firm_size == kAllFirm && word + kTopBit - target.key > kFirmSize && blocks_[block].size > kLargestView)
        pointer->is_firm = false;
      pointers_.push_back(*pointer);
      check_room();
    };
    const uintptr_t begin = blocks_[block].key - kTopBit;
    if (!reader.for_each_word(begin, begin + blocks_[block].size + sizeof begin, visit)) give_up_for_time();
  }
  first_pointer_.resize(blocks_.size() + 1, static_cast<uint32_t>(pointers_.size()));
}

std::span<const NativeHeap::Pointer> NativeHeap::pointers_of(uint32_t block) const {
  return {pointers_.data() + first_pointer_[block], pointers_.data() + first_pointer_[block + 1]};
}

std::optional<NativeHeap::Pointer> NativeHeap::find_in(size_t begin, size_t end, uintptr_t word) const noexcept {
  const std::span part(blocks_.data() + begin, end - begin);
  const auto after = std::ranges::upper_bound(part, word + kTopBit, {}, &Block::key);
  if (after == part.begin()) return std::nullopt;
  const Block& block = *(after - 1);
  const uint64_t offset = word + kTopBit - block.key;
  if (offset >= block.size) return std::nullopt;
  return Pointer{static_cast<uint32_t>(&block - blocks_.data()),
                 offset <= block.firm_size || block.firm_size == kAllFirm || block.size <= kLargestRecord};
}

std::optional<NativeHeap::Pointer> NativeHeap::find(uintptr_t word) const noexcept {
  const std::optional<Pointer> other = find_in(malloc_blocks_, blocks_.size(), word);
  return other ? other : find_in(0, malloc_blocks_, word);
}

BlockId NativeHeap::near_id(uint32_t block) const noexcept {
  return static_cast<BlockId>(std::ranges::lower_bound(near_, block) - near_.begin());
}

std::optional<Lead> NativeHeap::follow(uintptr_t word) noexcept {
  const std::optional<Pointer> pointer = find(word);
  if (!pointer) return std::nullopt;
  if (blocks_[pointer->block].is_near) return Lead{near_id(pointer->block), pointer->is_firm};
  mark(pointer->block, pointer->is_firm);
  return std::nullopt;
}

std::optional<BlockId> NativeHeap::firm_lead(uintptr_t word) noexcept {
  const std::optional<Lead> found = follow(word);
  if (found && !found->is_firm) mark(near_[found->block], false);
  return found && found->is_firm ? std::optional(found->block) : std::nullopt;
}

bool NativeHeap::mark(uint32_t block, bool is_firm) noexcept {
  const Reachability before = blocks_[block].reachability;
  blocks_[block].reachability = std::max(before, is_firm ? Reachability::kFirm : Reachability::kInterior);
  return blocks_[block].reachability != before;
}

void NativeHeap::find_surroundings(unsigned most_hops) {
  // A counting sort, after which `ends` has where each block's referrers begin.
  PageVector<uint32_t> ends(blocks_.size() + 1);
  for (const Pointer pointer : pointers_) ends[pointer.block] += pointer.is_firm;
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  PageVector<uint32_t> referrers(ends.back());
  for (uint32_t block = 0; block < malloc_blocks_; ++block) {
    for (const Pointer pointer : pointers_of(block)) {
      if (pointer.is_firm) referrers[--ends[pointer.block]] = block;
    }
  }

  const auto reach = [&](uint32_t block) {
    if (!blocks_[block].is_near) near_.push_back(block);
    blocks_[block].is_near = true;
  };
  std::ranges::for_each(target_blocks_, reach);
  for (size_t next = 0, hops = 0; hops < most_hops && next < near_.size(); ++hops) {
    for (const size_t end = near_.size(); next < end; ++next) {
      for (uint32_t at = ends[near_[next]];
           at < ends[near_[next] + 1] && near_.size() < most_bytes_ / kBytesForEachNear; ++at)
        reach(referrers[at]);
    }
  }

  std::ranges::sort(near_);
  for (const uint32_t block : target_blocks_) surroundings_.of_targets.push_back(near_id(block));
  for (const uint32_t block : near_) {
    surroundings_.first.push_back(static_cast<uint32_t>(surroundings_.pointers.size()));
    surroundings_.families.push_back(blocks_[block].family);
    for (const Pointer pointer : pointers_of(block)) {
      if (pointer.is_firm && blocks_[pointer.block].is_near) surroundings_.pointers.push_back(near_id(pointer.block));
    }
  }
  surroundings_.first.push_back(static_cast<uint32_t>(surroundings_.pointers.size()));
}

void NativeHeap::end_ways_at(BlockId block) {
  for (uint32_t at = surroundings_.first[block]; at < surroundings_.first[block + 1]; ++at)
    surroundings_.pointers[at] = block;
}

void NativeHeap::bar_ways_through(PageVector<BlockId> blocks) {
  std::vector<bool> is_done(near_.size());
  for (const BlockId target : surroundings_.of_targets) is_done[target] = true;
  while (!blocks.empty()) {
    const BlockId block = blocks.back();
    blocks.pop_back();
    if (is_done[block]) continue;
    is_done[block] = true;
    for (uint32_t at = surroundings_.first[block]; at < surroundings_.first[block + 1]; ++at)
      blocks.push_back(surroundings_.pointers[at]);
    end_ways_at(block);
  }
}

PageVector<uint64_t> NativeHeap::marks() const {
  PageVector<uint64_t> keys;
  for (const Block& block : blocks_) {
    if (block.reachability != Reachability::kNone)
      keys.push_back(block.key + (block.reachability == Reachability::kInterior));
  }
  return keys;
}

void NativeHeap::restore(std::span<const uint64_t> marks) {
  for (const uint64_t key : marks) {
    if (const std::optional<Pointer> pointer = find(key - kTopBit))
      mark(pointer->block, key == blocks_[pointer->block].key);
  }
}

void NativeHeap::scan_roots(const std::function<bool()>& is_cancelled, const RootVisitor& visit) {
  MemoryReader reader(is_cancelled);
  const auto own_stack = reinterpret_cast<uintptr_t>(&reader);
  for (const Area& area : areas_) {
    if (area.kind < Area::kGlobals || (own_stack >= area.begin && own_stack < area.end)) continue;
    const auto look_at = [&](uintptr_t word, uintptr_t address) {
      const std::optional<BlockId> block = lead(word);
      if (block) mark_in_use(*block);
      if (block && visit) visit(area.kind, address, *block);
    };
    if (!reader.for_each_word(area.begin, area.end, look_at)) give_up_for_time();
  }
}

// What lies behind a family's objects comes last, so that it hides nothing which is reached without them.
std::vector<Reachability> NativeHeap::find_reachability() {
  PageVector<uint32_t> pending;
  std::vector<std::pair<uint32_t, uint8_t>> behind;  // and the family
  const auto go_on = [&](uint32_t block, uint8_t family) {
    if (blocks_[block].family) family = blocks_[block].family;
    family ? behind.push_back({block, family}) : pending.push_back(block);
  };
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    if (blocks_[block].reachability != Reachability::kNone) go_on(block, 0);
  }
  while (!pending.empty() || !behind.empty()) {
    const auto [block, family] = pending.empty() ? behind.back() : std::pair(pending.back(), uint8_t{0});
    pending.empty() ? behind.pop_back() : pending.pop_back();
    const bool is_firm = blocks_[block].reachability == Reachability::kFirm;
    for (const Pointer pointer : pointers_of(block)) {
      const bool is_sibling = family && blocks_[pointer.block].family == family;
      if (!is_sibling && mark(pointer.block, is_firm && pointer.is_firm)) go_on(pointer.block, family);
    }
  }
  std::vector<Reachability> found;
  found.reserve(target_blocks_.size());
  for (const uint32_t block : target_blocks_) found.push_back(blocks_[block].reachability);
  return found;
}

}  // namespace tenure::holders
