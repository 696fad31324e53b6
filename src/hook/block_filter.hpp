// Tells `free`, at the cost of one load, that a block is surely not among those that are followed.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenure::hook {

// Any thread may ask at any time. Calls of `count` must take turns.
class BlockFilter {
 public:
  // Its 32 KiB stay in the cache, and neighbouring blocks share a line. With 4 GiB live, 3 in 100 get through.
  bool may_hold(const void* block) { return load(bits_[near_index(block) / 64]) >> (near_index(block) % 64) & 1; }
  // Of those, this stops all but 1 in 100.
  bool likely_holds(const void* block) { return load(scattered_[scattered_index(block)]); }

  void count(const void* block, int change) {
    adjust(scattered_[scattered_index(block)], change);
    const size_t index = near_index(block);
    const uint64_t bit = uint64_t{1} << (index % 64);
    const uint64_t others = load(bits_[index / 64]) & ~bit;
    store(bits_[index / 64], adjust(near_[index], change) ? others | bit : others);
  }

 private:
  static constexpr int kNearBits = 18;
  static constexpr int kScatteredBits = 20;

  static size_t near_index(const void* block) { return (reinterpret_cast<uintptr_t>(block) >> 4) % (1U << kNearBits); }
  static size_t scattered_index(const void* block) {
    return reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15 >> (64 - kScatteredBits);
  }

  template <class Word>
  static Word load(Word& word) {
    return std::atomic_ref(word).load(std::memory_order_relaxed);
  }
  template <class Word>
  static void store(Word& word, Word value) {
    std::atomic_ref(word).store(value, std::memory_order_relaxed);
  }

  // A counter that has overflowed stays set.
  static bool adjust(uint8_t& counter, int change) {
    if (load(counter) != UINT8_MAX) store(counter, static_cast<uint8_t>(load(counter) + change));
    return load(counter);
  }

  uint64_t bits_[(1U << kNearBits) / 64]{};  // whether each of `near_` is above zero
  uint8_t near_[1U << kNearBits]{};
  uint8_t scattered_[1U << kScatteredBits]{};
};

}  // namespace tenure::hook
