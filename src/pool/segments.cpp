#include "pool/segments.hpp"

#include "pool/memory_tools.hpp"

namespace tenure::pool {
namespace {

using backend::round_down;
using backend::round_up;
using Word = PageMap::Word;

constexpr auto kCommitted = [](const Word& word) { return word.committed; };
constexpr auto kMissing = [](const Word& word) { return ~word.committed; };

}  // namespace

Segments::Segments(std::unique_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      traits_(backend_->traits()),
      page_shift_(std::countr_zero(traits_.page_bytes)),
      group_pages_(traits_.group_bytes / traits_.page_bytes) {}

Segments::~Segments() {
  for (uint32_t index = 0; index < segments_.size(); ++index) {
    if (segments_[index].address) remove(index);
  }
}

bool Segments::empty() const { return std::ranges::none_of(segments_, &Segment::address); }

std::optional<Segments::Range> Segments::add(uint64_t bytes) {
  auto slot = std::ranges::find(segments_, Address{0}, &Segment::address);
  if (slot == segments_.end()) slot = segments_.emplace(slot);
  const uint64_t least = round_up(bytes, traits_.group_bytes);
  if (!traits_.mapped) slot->pages.extend(std::max(least, traits_.segment_bytes) >> page_shift_);
  for (uint64_t wanted = traits_.segment_bytes;; wanted /= 4) {
    slot->bytes = std::max(least, round_up(wanted, traits_.group_bytes));
    slot->address = backend_->reserve(slot->bytes);
    if (slot->address) break;
    if (slot->bytes == least) return std::nullopt;
  }
  if (!traits_.mapped) note_committed(*slot, {0, slot->bytes >> page_shift_});
  return Range{slot->address, slot->bytes, static_cast<uint32_t>(slot - segments_.begin())};
}

void Segments::remove(uint32_t index) {
  Segment& segment = segments_[index];
  if (traits_.mapped) {
    release(segment, {0, segment.pages.end()}, Release::kAll, UINT64_MAX);
  } else {
    held_bytes_ -= segment.bytes;
  }
  if (!traits_.space.on_device()) {
    tools::note_unmapped(segment.address, std::min(segment.bytes, segment.pages.end() << page_shift_));
  }
  backend_->unreserve(segment.address, segment.bytes);
  segment = {};
}

// The first touch of an empty group brings memory for all of it.
PageRun Segments::pages_to_commit(const Block& block) {
  PageMap& map = segments_[block.notes.segment].pages;
  PageRun run = pages_under(block);
  const PageRun groups{round_down(run.first, group_pages_), round_up(run.end, group_pages_)};
  map.extend(groups.end);
  if (!map.count({groups.first, groups.first + group_pages_}, kCommitted)) run.first = groups.first;
  if (!map.count({groups.end - group_pages_, groups.end}, kCommitted)) run.end = groups.end;
  return run;
}

// The kernel may have filled a group's missing pages again: at a late first touch, or to make a huge page.
PageRun Segments::pages_to_decommit(PageMap& map, PageRun run) const {
  const auto is_missing = [&](uint64_t page) { return !map.count({page, page + 1}, kCommitted); };
  while (run.first % group_pages_ != 0 && is_missing(run.first - 1)) --run.first;
  while (run.end % group_pages_ != 0 && is_missing(run.end)) ++run.end;
  return run;
}

Segments::Shortfall Segments::shortfall(const Block& block) {
  const PageRun run = pages_to_commit(block);
  PageMap& map = segments_[block.notes.segment].pages;
  return {map.count(run, kMissing) << page_shift_, map.count(run, [](const Word& word) { return word.evicted; })
                                                       << page_shift_};
}

bool Segments::commit(const Block& block) {
  Segment& segment = segments_[block.notes.segment];
  const PageRun wanted = pages_to_commit(block);
  for (PageRun run{0, wanted.first}; !(run = segment.pages.first_run({run.end, wanted.end}, kMissing)).empty();) {
    if (!backend_->commit(segment.address + (run.first << page_shift_), run.count() << page_shift_)) return false;
    note_committed(segment, run);
  }
  return true;
}

void Segments::mark_fresh(const Block& block) {
  Segment& segment = segments_[block.notes.segment];
  const PageRun run = pages_under(block);
  segment.pages.each_word(run, [](Word& word, uint64_t mask) { word.fresh |= mask; });
  const Address start = segment.address + (run.first << page_shift_);
  const Address end = segment.address + (run.end << page_shift_);
  if (start <= segment.fresh_end && end >= segment.fresh_start) {
    segment.fresh_start = std::min(segment.fresh_start, start);
    segment.fresh_end = std::max(segment.fresh_end, end);
  } else if (end - start > segment.fresh_end - segment.fresh_start) {
    segment.fresh_start = start;
    segment.fresh_end = end;
  }
}

void Segments::note_committed(Segment& segment, PageRun run) {
  segment.pages.each_word(run, [](Word& word, uint64_t mask) {
    word.committed |= mask;
    word.fresh |= mask;
    word.evicted &= ~mask;
  });
  held_bytes_ += run.count() << page_shift_;
  const uint64_t solid_pages = (std::max(segment.solid_end, segment.address) - segment.address) >> page_shift_;
  const uint64_t first_missing = segment.pages.first_run({solid_pages, UINT64_MAX}, kMissing).first;
  segment.solid_end = segment.address + (first_missing << page_shift_);
  if (!traits_.space.on_device()) {
    tools::forbid(segment.address + (run.first << page_shift_), run.count() << page_shift_);
  }
}

uint64_t Segments::release(const Block& block, Release which, uint64_t enough) {
  if (!traits_.mapped) return 0;
  Segment& segment = segments_[block.notes.segment];
  const uint64_t offset = block.address - segment.address;
  const uint64_t unit = which == Release::kStranded ? traits_.group_bytes : traits_.page_bytes;
  const PageRun inside{round_up(offset, unit) >> page_shift_, round_down(offset + block.bytes, unit) >> page_shift_};
  return release(segment, inside, which, enough);
}

uint64_t Segments::release(Segment& segment, PageRun inside, Release which, uint64_t enough) {
  const auto wanted = [which](const Word& word) {
    return which == Release::kIdle ? word.committed & ~word.warm() : word.committed;
  };
  uint64_t released = 0;
  for (PageRun run{0, inside.first};
       released < enough && !(run = segment.pages.first_run({run.end, inside.end}, wanted)).empty();) {
    const uint64_t pages_left = ((enough - released - 1) >> page_shift_) + 1;
    run.end = std::min(run.end, round_up(run.first + pages_left, group_pages_));
    const Address start = segment.address + (run.first << page_shift_);
    segment.solid_end = std::min(segment.solid_end, start);
    const PageRun whole = pages_to_decommit(segment.pages, run);
    backend_->decommit(segment.address + (whole.first << page_shift_), whole.count() << page_shift_);
    segment.pages.each_word(run, [which](Word& word, uint64_t mask) {
      word.committed &= ~mask;
      if (which == Release::kStranded) word.evicted |= mask;
    });
    released += run.count() << page_shift_;
  }
  held_bytes_ -= released;
  return released;
}

bool Segments::is_warm(const Block& block) {
  const PageMap& map = segments_[block.notes.segment].pages;
  return !map.first_run(pages_under(block), [](const Word& word) { return word.warm(); }).empty();
}

void Segments::tick() {
  for (Segment& segment : segments_) {
    segment.pages.tick();
    segment.fresh_start = segment.fresh_end = 0;
  }
}

}  // namespace tenure::pool
