// Which blocks of malloc have pointers to which, read while the program runs. A wrapper seldom has the address of the
// memory itself, but of a C++ object that leads there; and what nothing leads to is lost.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/pages.hpp"
#include "base/proc.hpp"
#include "holders/graph.hpp"
#include "holders/preconditions.hpp"
#include "holders/targets.hpp"

namespace tenure::holders {

struct Area : proc::Range {
  enum Kind : uint8_t { kHeap, kSeparateBlocks, kGlobals, kStack, kOther } kind;
};

// The blocks from which firm pointers lead to a target. A firm pointer is one to the start of a block, or nearly.
struct Surroundings {
  std::vector<BlockId> of_targets;
  PageVector<uint32_t> first;  // for each block and one more, in `pointers`
  PageVector<BlockId> pointers;
  // An engine's objects from one line are a family. They do not own each other: a pointer from inside one to another
  // is a stale word that was copied along. Zero for any other block.
  PageVector<uint8_t> families;
};

// How pointers lead to a block. One into the middle of a large block is often a stale word.
enum class Reachability : uint8_t { kNone, kInterior, kFirm };

struct Lead {
  BlockId block;
  bool is_firm;
};

class NativeHeap {
 public:
  // Areas come in rising order. This and `scan_roots` throw GaveUp.
  NativeHeap(std::vector<Area> areas, std::span<const Target> targets, uint64_t most_bytes,
             const std::function<bool()>& is_cancelled);

  // False if a heap changed too fast to be read, so that ways through its blocks are missing.
  bool is_whole() const { return is_whole_; }

  void find_surroundings(unsigned most_hops);
  const Surroundings& surroundings() const { return surroundings_; }
  // No owner is found by a way through that block. Its pointers still keep a block from being lost.
  void end_ways_at(BlockId block);
  // Likewise for these blocks, and for all that are behind them.
  void bar_ways_through(PageVector<BlockId> blocks);

  // For each word of a managed heap. A block that it points at, but which is not returned, is taken to be in use.
  std::optional<BlockId> lead(uintptr_t word) noexcept { return may_hold(word) ? firm_lead(word) : std::nullopt; }
  // The same for a word that may be in a dead object. It also returns what the word only points into.
  std::optional<Lead> peek(uintptr_t word) noexcept { return may_hold(word) ? follow(word) : std::nullopt; }
  void mark_in_use(BlockId block) noexcept { mark(near_[block], true); }
  // In a form that no scan takes for pointers.
  PageVector<uint64_t> marks() const;
  void restore(std::span<const uint64_t> marks);

  // Marks what variables, stacks and other memory point at, and tells `visit` of each word that is a lead.
  using RootVisitor = std::function<void(Area::Kind kind, uintptr_t address, BlockId block)>;
  void scan_roots(const std::function<bool()>& is_cancelled, const RootVisitor& visit = {});
  // For each target, from what is marked.
  std::vector<Reachability> find_reachability();

 private:
  struct Block {
    uint64_t key;  // its address, with the top bit set
    uint32_t size;
    uint16_t firm_size;
    Reachability reachability : 2 = Reachability::kNone;
    bool is_near : 1 = false;
    uint8_t family = 0;
  };

  struct Pointer {
    uint32_t block : 31;
    bool is_firm : 1;
  };

  static size_t filter_index(uintptr_t address) { return (address >> 20) * 0x9e3779b97f4a7c15 >> 48; }
  bool may_hold(uintptr_t word) const {
    return word - lowest_ < span_ && filter_[filter_index(word) / 64] >> filter_index(word) % 64 & 1;
  }

  void list_blocks(const std::function<bool()>& is_cancelled);
  void add_targets(std::span<const Target> targets);
  void find_pointers(const std::function<bool()>& is_cancelled);
  void check_room() const;
  std::optional<Pointer> find_in(size_t begin, size_t end, uintptr_t word) const noexcept;
  std::optional<Pointer> find(uintptr_t word) const noexcept;
  std::optional<BlockId> firm_lead(uintptr_t word) noexcept;
  std::optional<Lead> follow(uintptr_t word) noexcept;
  // Whether that is news.
  bool mark(uint32_t block, bool is_firm) noexcept;
  BlockId near_id(uint32_t block) const noexcept;
  std::span<const Pointer> pointers_of(uint32_t block) const;

  std::vector<Area> areas_;
  uint64_t most_bytes_;
  bool is_whole_ = true;
  // Those of malloc in rising order, and then the other targets likewise.
  PageVector<Block> blocks_;
  size_t malloc_blocks_ = 0;
  PageVector<uint32_t> first_pointer_;
  PageVector<Pointer> pointers_;
  std::vector<uint32_t> target_blocks_;
  PageVector<uint32_t> near_;  // by BlockId
  Surroundings surroundings_;
  uintptr_t lowest_ = 0;
  uintptr_t span_ = 0;
  std::array<uint64_t, 1024> filter_{};
};

}  // namespace tenure::holders
