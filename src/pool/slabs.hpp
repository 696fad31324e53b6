// The store of small host blocks that all threads share. A slab is 64 KiB of blocks of one size.
#pragma once

#include <span>

#include "pool/pool.hpp"
#include "pool/size_classes.hpp"

namespace tenure::pool {

// One range for all slabs, so that a pointer alone says whether it is a small block, and which.
struct SlabRegion {
  Address base = 0;
  uint64_t bytes = 0;
  // For each grain, the class of the block that starts there while a caller has it; otherwise zero.
  std::atomic<SizeClass>* live = nullptr;
  // Likewise, a word that the block's caller may set. It must be zero again before the block is freed.
  std::atomic<uint32_t>* tags = nullptr;
};

// Thread-safe. It lives as long as the process.
class Slabs {
 public:
  // With no `bytes`, or if they cannot be reserved, the region is empty and has no block to give.
  Slabs(uint64_t bytes, const Options& options);

  const SlabRegion& region() const { return region_; }

  // Fills `blocks` from the front, and returns how many it had memory for.
  size_t take(SizeClass size_class, std::span<Grain> blocks) noexcept;
  void give(SizeClass size_class, std::span<const Grain> blocks) noexcept;

  // For an address in the region that is no live block.
  [[noreturn]] void refuse(Address address) const;

  // As for a pool. Blocks in thread caches count as used.
  uint64_t trim();
  bool sweep();
  Usage usage() const;

  void before_fork();
  void after_fork(bool in_child);

 private:
  struct Slab;
  class RegionBackend;

  struct alignas(64) Shelf {
    mutable BriefLock mutex;
    Slab* first = nullptr;  // of the slabs that have a free block
    uint64_t taken = 0;
    uint64_t discarded_pages = 0;
  };

  Address address_of(const Slab& slab) const;
  bool add_slab(SizeClass size_class) noexcept;
  void drop_slab(Shelf& shelf, Slab& slab) noexcept;
  void discard_free_pages(Shelf& shelf, Slab& slab);
  bool tidy(bool everything);

  SlabRegion region_;
  Slab* slabs_ = nullptr;
  std::atomic<size_t> slab_count_{0};  // that have ever had memory
  Pool pool_;                          // of whole slabs
  std::array<Shelf, kClassCount> shelves_;
};

}  // namespace tenure::pool
