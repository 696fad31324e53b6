// The memory behind a pool's blocks: ranges that were reserved from the backend, and their pages.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/backend.hpp"
#include "pool/page_map.hpp"
#include "pool/range_heap.hpp"

namespace tenure::pool {

// Which pages of a free block to give back.
enum class Release {
  kAll,
  kIdle,      // those that have not been in use for kIdleTicks
  kStranded,  // whole groups, to make room for others
};

class Segments {
 public:
  struct Range {
    Address address;
    uint64_t bytes;
    uint32_t segment;
  };

  struct Shortfall {
    uint64_t bytes = 0;
    uint64_t evicted_bytes = 0;  // the part that was released as stranded
  };

  explicit Segments(std::unique_ptr<backend::Backend> backend);
  ~Segments();

  backend::Backend& backend() const { return *backend_; }
  uint64_t held_bytes() const { return held_bytes_; }
  uint64_t bytes_of(uint32_t segment) const { return segments_[segment].bytes; }
  bool empty() const;

  // A new segment with room for `bytes`.
  std::optional<Range> add(uint64_t bytes);
  void remove(uint32_t segment);

  bool has_memory(uint32_t segment, Address address, uint64_t bytes) {
    if (address + bytes <= segments_[segment].solid_end) [[likely]]
      return true;
    PageMap& map = segments_[segment].pages;
    const PageRun run = pages_under(segment, address, bytes);
    if (run.end > map.end()) return false;
    uint64_t missing = 0;
    map.each_word(run, [&](const PageMap::Word& word, uint64_t mask) { missing |= mask & ~word.committed; });
    return missing == 0;
  }

  void mark_used(const Block& block) {
    const Segment& segment = segments_[block.notes.segment];
    if (block.address < segment.fresh_start || block.address + block.bytes > segment.fresh_end) [[unlikely]]
      mark_fresh(block);
  }

  // What `commit` would take from the backend.
  Shortfall shortfall(const Block& block);
  // False if the backend ran out. The pages that it did give stay.
  bool commit(const Block& block);

  // Gives back pages that lie wholly in a free block, until it has given `enough`. Returns how many bytes.
  uint64_t release(const Block& block, Release which, uint64_t enough);
  // Some page under the block was in use within kIdleTicks.
  bool is_warm(const Block& block);
  void tick();

 private:
  struct Segment {
    Address address = 0;  // zero for an unused slot
    uint64_t bytes = 0;
    PageMap pages;
    // Summaries, which keep a steady loop away from the bits.
    Address solid_end = 0;    // every page below it is committed
    Address fresh_start = 0;  // and every page in this stretch is marked fresh
    Address fresh_end = 0;
  };

  PageRun pages_under(const Block& block) const { return pages_under(block.notes.segment, block.address, block.bytes); }
  PageRun pages_under(uint32_t segment, Address address, uint64_t bytes) const {
    const uint64_t offset = address - segments_[segment].address;
    return {offset >> page_shift_, ((offset + bytes - 1) >> page_shift_) + 1};
  }
  PageRun pages_to_commit(const Block& block);
  PageRun pages_to_decommit(PageMap& map, PageRun run) const;
  void mark_fresh(const Block& block);
  void note_committed(Segment& segment, PageRun run);
  uint64_t release(Segment& segment, PageRun run, Release which, uint64_t enough);

  std::unique_ptr<backend::Backend> backend_;
  const backend::Traits traits_;
  const int page_shift_;
  const uint64_t group_pages_;
  std::vector<Segment> segments_;
  uint64_t held_bytes_ = 0;
};

}  // namespace tenure::pool
