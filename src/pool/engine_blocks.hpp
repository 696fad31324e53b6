// Host blocks for engines, each of which has a payer. Large ones come from the arenas. Small ones come from the
// threads' caches, and an arena only keeps their balance. A block is charged its size, rounded as the pool would.
#pragma once

#include "pool/malloc.hpp"

namespace tenure::pool {

// Thread-safe. A process has one.
class EngineBlocks {
 public:
  // `small` has no gate.
  EngineBlocks(Arenas& arenas, Malloc& small) : arenas_(arenas), small_(small), region_(small.region()) {}

  // A short-lived block that the payer's balance pays for. Null unless both that and free memory are at hand.
  void* allocate_prepaid(uint64_t bytes, PayerId payer, uint64_t key) noexcept {
    if (bytes <= kLargestSmall) return allocate_small_prepaid(bytes, payer, key);
    return backend::to_pointer(arenas_.for_size(bytes).allocate_prepaid(bytes, Owner::kEngine, payer, key));
  }

  // For a block that the caller has paid for. Throws as a pool does.
  void* allocate(uint64_t bytes, bool long_lived, Payer& payer);

  // Takes any address, and leaves alone what is not a live block of its own.
  Freed free(void* block) noexcept {
    const Address address = backend::to_address(block);
    if (address - region_.base < region_.bytes) return free_small(address - region_.base);
    return arenas_.holding(address).free_paid(address, Owner::kEngine);
  }

 private:
  void* allocate_small_prepaid(uint64_t bytes, PayerId payer, uint64_t key) noexcept;
  void* refill_prepaid(uint64_t grains, PayerId payer, uint64_t key) noexcept;
  Freed free_small(uint64_t offset) noexcept;
  Freed free_uncached(Grain grain, uint32_t tag) noexcept;
  std::optional<Grain> take(SizeClass size_class) noexcept;
  void give(SizeClass size_class, Grain grain) noexcept;
  void* hand_out(Grain grain, uint32_t tag);

  Arenas& arenas_;
  Malloc& small_;
  const SlabRegion region_;
};

}  // namespace tenure::pool
