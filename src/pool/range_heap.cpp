#include "pool/range_heap.hpp"

namespace tenure::pool {

BlockId RangeHeap::add(Address address, uint64_t bytes, ListId list, const Block::Notes& notes) {
  static_assert(bin_of(kLargest) + 1 < kWords * 64);
  const BlockId id = new_record();
  at(id) = {.address = address, .bytes = bytes, .notes = notes};
  link(id, list);
  return id;
}

void RangeHeap::remove(BlockId id) {
  unlink(at(id));
  drop_record(id);
}

void RangeHeap::reset() {
  blocks_.resize(1);
  blocks_.shrink_to_fit();
  unused_ = kNoBlock;
  unused_count_ = 0;
}

void RangeHeap::add_records() {
  const BlockId first = end();
  if (first > UINT32_MAX / 2) throw std::bad_alloc();
  blocks_.resize(blocks_.size() + 64);
  for (BlockId id = end(); id > first; id -= kIdStep) drop_record(id - kIdStep);
}

}  // namespace tenure::pool
