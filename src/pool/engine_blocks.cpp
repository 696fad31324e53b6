#include "pool/engine_blocks.hpp"

#include "base/arithmetic.hpp"

namespace tenure::pool {
namespace {

constexpr PayerId kLastTaggedPayer = (1 << 20) - 1;
static_assert(kLargestSmall / kGrainBytes <= 64 && Arenas::kMost <= 64);

// A small block's tag is all that its free needs: its size, its payer, and the arena whose balance it goes back to. No
// tag is zero, since no payer is. It stands in for the block's entry in `live`.
uint32_t make_tag(uint64_t grains, const Pool& arena, PayerId payer) {
  return payer << 12 | arena.number() << 6 | static_cast<uint32_t>(grains - 1);
}
uint64_t grains_in(uint32_t tag) { return tag % 64 + 1; }
Freed earn(Arenas& arenas, uint32_t tag) {
  return arenas.at(tag / 64 % 64).earn(grains_in(tag) * kGrainBytes, tag >> 12);
}

uint64_t grains_for(uint64_t bytes) { return divide_up(std::max<uint64_t>(bytes, 1), kGrainBytes); }

ThreadCache& own_cache() { return *thread_caches[cache_index(Owner::kBuffer)]; }

}  // namespace

// Nothing if the slabs have no memory.
std::optional<Grain> EngineBlocks::take(SizeClass size_class) noexcept {
  Grain grain = 0;
  if (own_cache().pop(size_class, grain)) return grain;
  const void* block = small_.allocate_small(kClassBytes[size_class]);
  if (!block) return std::nullopt;
  grain = static_cast<Grain>((backend::to_address(block) - region_.base) / kGrainBytes);
  region_.live[grain].store(0, std::memory_order_relaxed);
  return grain;
}

void EngineBlocks::give(SizeClass size_class, Grain grain) noexcept {
  region_.live[grain].store(size_class, std::memory_order_relaxed);
  small_.free(backend::to_pointer(region_.base + grain * kGrainBytes));
}

inline void* EngineBlocks::hand_out(Grain grain, uint32_t tag) {
  region_.tags[grain].store(tag, std::memory_order_relaxed);
  return backend::to_pointer(region_.base + grain * kGrainBytes);
}

// It calls nothing but in its last step, and so saves no registers.
[[gnu::hot, gnu::aligned(64)]] void* EngineBlocks::allocate_small_prepaid(uint64_t bytes, PayerId payer,
                                                                          uint64_t key) noexcept {
  const uint64_t grains = grains_for(bytes);
  Pool& arena = arenas_.own();
  Grain grain = 0;
  const auto pop = [&] { return own_cache().pop(kClassByGrains[grains], grain); };
  if (payer > kLastTaggedPayer || !arena.spend</*kWaits=*/false>(grains * kGrainBytes, payer, key, pop)) [[unlikely]]
    return refill_prepaid(grains, payer, key);
  return hand_out(grain, make_tag(grains, arena, payer));
}

// Spending cannot be undone, since the credit may be recalled at any moment. So the block comes first.
[[gnu::noinline]] void* EngineBlocks::refill_prepaid(uint64_t grains, PayerId payer, uint64_t key) noexcept {
  const std::optional<Grain> grain = payer <= kLastTaggedPayer ? take(kClassByGrains[grains]) : std::nullopt;
  if (!grain) return nullptr;
  Pool& arena = arenas_.own();
  if (arena.spend</*kWaits=*/true>(grains * kGrainBytes, payer, key, [] { return true; }))
    return hand_out(*grain, make_tag(grains, arena, payer));
  give(kClassByGrains[grains], *grain);
  return nullptr;
}

void* EngineBlocks::allocate(uint64_t bytes, bool long_lived, Payer& payer) {
  if (bytes <= kLargestSmall && !long_lived && payer.id <= kLastTaggedPayer && region_.bytes) {
    const uint64_t grains = grains_for(bytes);
    Pool& arena = arenas_.own();
    arena.note_paid(payer);
    if (const auto grain = take(kClassByGrains[grains])) return hand_out(*grain, make_tag(grains, arena, payer.id));
  }
  return backend::to_pointer(
      arenas_.allocate({.bytes = bytes, .long_lived = long_lived, .owner = Owner::kEngine, .payer = &payer}));
}

[[gnu::hot, gnu::aligned(64)]] Freed EngineBlocks::free_small(uint64_t offset) noexcept {
  const auto grain = static_cast<Grain>(offset / kGrainBytes);
  const uint32_t tag = region_.tags[grain].load(std::memory_order_relaxed);
  if (!tag || offset % kGrainBytes != 0) [[unlikely]]
    return {};
  region_.tags[grain].store(0, std::memory_order_relaxed);
  if (!own_cache().push(kClassByGrains[grains_in(tag)], grain)) [[unlikely]]
    return free_uncached(grain, tag);
  return earn(arenas_, tag);
}

[[gnu::noinline]] Freed EngineBlocks::free_uncached(Grain grain, uint32_t tag) noexcept {
  give(kClassByGrains[grains_in(tag)], grain);
  return earn(arenas_, tag);
}

}  // namespace tenure::pool
