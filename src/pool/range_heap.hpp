// Splits and merges address ranges in constant time (two-level segregated fit). It never touches the memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/space.hpp"

namespace tenure::pool {

using backend::Address;
// A record's offset in words, which the processor turns into an address with no instruction of its own.
using BlockId = uint32_t;
inline constexpr BlockId kNoBlock = 0;

// Free blocks are kept in separate lists. Only neighbours in the same list merge.
using ListId = uint32_t;
inline constexpr ListId kTaken = UINT32_MAX;

struct alignas(64) Block {
  Address address = 0;
  uint64_t bytes = 0;  // zero for an unused record
  BlockId before = kNoBlock;
  BlockId after = kNoBlock;
  BlockId previous_free = kNoBlock;
  BlockId next_free = kNoBlock;
  ListId list = kTaken;
  uint32_t bin = 0;

  // Of a block that the pool has handed out.
  uint32_t payer = 0;
  uint8_t owner = 0;

  // The pool's own notes. Both parts of a split block keep them.
  struct Notes {
    uint64_t fence = 0;  // stream work that may still use the block; zero for none
    uint32_t lane = 0;   // the stream of that work
    uint32_t segment : 30 = 0;
    bool long_lived : 1 = false;
    bool in_graph : 1 = false;
  } notes;
};

static_assert(sizeof(Block) == 64);
// The first id, and the distance from each to the next.
inline constexpr BlockId kIdStep = sizeof(Block) / sizeof(uint64_t);

class RangeHeap {
 public:
  static constexpr uint64_t kUnit = 64;  // every size is a multiple
  static constexpr uint64_t kLargest = uint64_t{1} << 46;

  Block& operator[](BlockId id) { return at(id); }
  const Block& operator[](BlockId id) const { return at(id); }
  // Every id is below this.
  BlockId end() const { return static_cast<BlockId>(blocks_.size() * kIdStep); }

  void need_lists(size_t count) {
    if (lists_.size() < count) lists_.resize(count);
  }

  // Call before `add` or two of `take`, so that nothing can throw half-way through a change.
  bool prepared() const { return unused_count_ >= 4; }
  void prepare() {
    if (!prepared()) [[unlikely]]
      add_records();
  }

  // A new free range, which merges with no other.
  BlockId add(Address address, uint64_t bytes, ListId list, const Block::Notes& notes);
  // Forgets a range that is one free block again.
  void remove(BlockId id);
  // Frees the records' own memory, once no range is left.
  void reset();

  // A free block of at least `bytes`, and nearly the smallest such.
  BlockId find(ListId list_id, uint64_t bytes) const {
    const List& list = lists_[list_id];
    const uint32_t bin = bin_of(bytes);
    // Tensors come in repeating sizes, so the request's own bin often holds an exact fit.
    BlockId id = list.heads[bin];
    for (int probes = kProbes; id != kNoBlock && probes > 0; --probes, id = at(id).next_free) {
      if (at(id).bytes >= bytes) return id;
    }
    return list.heads[list.first_bin_from(bin + 1)];
  }

  enum class End : bool { kFront, kBack };

  // A large block that fills most of a hole goes to its back. The scrap then lies beside the blocks in front, which
  // tend to be smaller, and it merges with their space when they go.
  End best_end(BlockId id, uint64_t bytes) const {
    return End{(bytes >= kLargeBlock) && (bytes * 2 >= at(id).bytes) && (at(id).after != kNoBlock)};
  }

  // Takes `bytes` from one end of a free block. What is left keeps the block's id.
  BlockId take(BlockId id, uint64_t bytes, End end = End::kFront) {
    Block& rest = at(id);
    if (rest.bytes == bytes) {
      unlink(rest);
      rest.list = kTaken;
      return id;
    }
    const BlockId part_id = new_record();
    Block& part = at(part_id);
    part.bytes = bytes;
    part.notes = rest.notes;
    rest.bytes -= bytes;
    if (end == End::kFront) {
      part.address = rest.address;
      rest.address += bytes;
      join(rest.before, part_id);
      join(part_id, id);
    } else {
      part.address = rest.address + rest.bytes;
      join(part_id, rest.after);
      join(id, part_id);
    }
    if (bin_of(rest.bytes) != rest.bin) {
      unlink(rest);
      link(id, rest.list);
    }
    return part_id;
  }

  // Frees a taken block. It absorbs its free neighbours in that list, and keeps its own id and notes.
  void put(BlockId id, ListId list) {
    Block& block = at(id);
    if (const BlockId other = block.before; at(other).list == list) {
      block.address = at(other).address;
      join(at(other).before, id);
      absorb(block, other);
    }
    if (const BlockId other = block.after; at(other).list == list) {
      join(id, at(other).after);
      absorb(block, other);
    }
    link(id, list);
  }

  // Visits the free blocks of about `bytes` or more, smallest first, while `visit` returns true. It may remove the
  // block that it is given.
  template <class Visit>
  void each_free(ListId list, uint64_t bytes, Visit visit) {
    for (uint32_t bin = bin_of(bytes); (bin = lists_[list].first_bin_from(bin)) != 0; ++bin) {
      for (BlockId id = lists_[list].heads[bin], next = kNoBlock; id != kNoBlock; id = next) {
        next = at(id).next_free;
        if (!visit(id)) return;
      }
    }
  }

 private:
  static constexpr uint64_t kLargeBlock = 1 << 20;
  static constexpr int kProbes = 4;
  static constexpr int kStepBits = 5;  // 32 bins for each doubling
  static constexpr uint32_t kWords = 21;
  static constexpr int kFractionBits = 52;  // of a double

  struct List {
    uint64_t filled_words = 0;
    uint64_t filled_bins[kWords] = {};
    BlockId heads[kWords * 64] = {};

    // Zero, a bin that is always empty, if there is none.
    uint32_t first_bin_from(uint32_t bin) const {
      uint32_t word = bin / 64;
      uint64_t bins = filled_bins[word] & (~uint64_t{0} << bin % 64);
      if (!bins) {
        const uint64_t words = filled_words & (~uint64_t{1} << word);
        if (!words) return 0;
        word = static_cast<uint32_t>(std::countr_zero(words));
        bins = filled_bins[word];
      }
      return word * 64 + static_cast<uint32_t>(std::countr_zero(bins));
    }
  };

  // A bin is a size's highest bit and the next few. Converting to a double finds them faster than counting zeros does.
  // The smallest block has bin one.
  static constexpr uint32_t bin_of(uint64_t bytes) {
    const auto leading_bits = [](uint64_t number) {
      const auto exact = static_cast<double>(static_cast<int64_t>(number));
      return static_cast<uint32_t>(std::bit_cast<uint64_t>(exact) >> (kFractionBits - kStepBits));
    };
    return leading_bits(bytes) - leading_bits(kUnit) + 1;
  }

  Block& at(BlockId id) { return const_cast<Block&>(std::as_const(*this).at(id)); }
  const Block& at(BlockId id) const {
    return *reinterpret_cast<const Block*>(reinterpret_cast<const char*>(blocks_.data()) + id * sizeof(uint64_t));
  }

  // Links to no block are written to record zero, which saves branches.
  void join(BlockId first, BlockId second) {
    at(first).after = second;
    at(second).before = first;
  }

  void link(BlockId id, ListId list_id) {
    Block& block = at(id);
    List& list = lists_[list_id];
    const uint32_t bin = bin_of(block.bytes);
    block.list = list_id;
    block.bin = bin;
    block.previous_free = kNoBlock;
    block.next_free = list.heads[bin];
    at(block.next_free).previous_free = id;
    list.heads[bin] = id;
    list.filled_bins[bin / 64] |= uint64_t{1} << bin % 64;
    list.filled_words |= uint64_t{1} << bin / 64;
  }

  void unlink(const Block& block) {
    List& list = lists_[block.list];
    const uint32_t bin = block.bin;
    at(block.next_free).previous_free = block.previous_free;
    (block.previous_free ? at(block.previous_free).next_free : list.heads[bin]) = block.next_free;
    list.filled_bins[bin / 64] &= ~(uint64_t{list.heads[bin] == kNoBlock} << bin % 64);
    list.filled_words &= ~(uint64_t{list.filled_bins[bin / 64] == 0} << bin / 64);
  }

  void absorb(Block& block, BlockId other) {
    block.bytes += at(other).bytes;
    unlink(at(other));
    drop_record(other);
  }

  BlockId new_record() {
    const BlockId id = unused_;
    unused_ = at(id).next_free;
    --unused_count_;
    return id;
  }

  void drop_record(BlockId id) {
    at(id).bytes = 0;
    at(id).list = kTaken;
    at(id).next_free = unused_;
    unused_ = id;
    ++unused_count_;
  }

  void add_records();

  std::vector<Block> blocks_{1};
  std::vector<List> lists_;
  BlockId unused_ = kNoBlock;
  size_t unused_count_ = 0;
};

}  // namespace tenure::pool
