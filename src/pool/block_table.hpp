// Finds the block that was handed out at an address. Open addressing: no allocation but when it doubles.
#pragma once

#include <utility>
#include <vector>

#include "pool/range_heap.hpp"

namespace tenure::pool {

class BlockTable {
 public:
  struct Slot {
    Address address = 0;
    BlockId id = kNoBlock;
  };

  size_t size() const { return size_; }

  // Call before `insert`, which cannot then throw.
  bool prepared() const { return size_ * 4 <= mask_; }
  void prepare() {
    if (!prepared()) [[unlikely]]
      grow();
  }

  void insert(Address address, BlockId id) {
    find(address) = {address, id};
    ++size_;
  }

  // An empty slot if there is no such block.
  Slot& find(Address address) { return slots_[index_of(address)]; }
  bool contains(Address address) const { return slots_[index_of(address)].id != kNoBlock; }

  // Moves later entries back over the gap, so that no search stops short at it.
  void erase(Slot& slot) {
    auto gap = static_cast<size_t>(&slot - slots_.data());
    for (size_t index = (gap + 1) & mask_; slots_[index].address; index = (index + 1) & mask_) {
      if (((index - home(slots_[index].address)) & mask_) >= ((index - gap) & mask_)) {
        slots_[gap] = slots_[index];
        gap = index;
      }
    }
    slots_[gap] = {};
    --size_;
  }

 private:
  static constexpr size_t kFirstSize = 1024;

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.address) find(slot.address) = slot;
    }
  }

  size_t home(Address address) const { return ((address / RangeHeap::kUnit) * 0x9E3779B97F4A7C15 >> 32) & mask_; }

  size_t index_of(Address address) const {
    size_t index = home(address);
    while (slots_[index].address != address && slots_[index].address) index = (index + 1) & mask_;
    return index;
  }

  std::vector<Slot> slots_{kFirstSize};
  size_t mask_ = kFirstSize - 1;
  size_t size_ = 0;
};

}  // namespace tenure::pool
