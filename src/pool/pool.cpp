#include "pool/pool.hpp"

#include "base/text.hpp"
#include "pool/memory_tools.hpp"
#include "pool/misuse.hpp"

namespace tenure::pool {

using backend::Error;
using backend::Fault;

namespace {

constexpr uint64_t kLargestAlignment = 2 * kMiB;

PayerId id_of(const Payer* payer) { return payer ? payer->id : kNoPayer; }

}  // namespace

struct Pool::Order {
  const Request& request;
  uint64_t bytes;
  uint64_t padding;                // the most that aligning the block can skip
  std::optional<uint64_t> stream;  // its identity
  bool in_graph;
  bool last_try;
  std::optional<Capture> capture;
};

Pool::Pool(std::unique_ptr<backend::Backend> backend, Options options, uint32_t number)
    : traits_(backend->traits()),
      options_(std::move(options)),
      number_(number),
      red_zone_(!traits_.space.on_device() && tools::present() ? 64 : 0),
      plain_host_(traits_.space == Space::host() && !instrumented()),
      segments_(std::move(backend)) {
  heap_.need_lists(2);
}

[[gnu::noinline]] void Pool::wait_to_allocate() noexcept {
  if (options_.on_collision) options_.on_collision();
  host_lock_.lock();
}

Freed Pool::wait_and_earn(uint64_t bytes, PayerId payer) noexcept {
  const std::lock_guard lock(host_lock_);
  return balances_[payer].earn(bytes);
}

void Pool::open_balance(Payer& payer) {
  if (balances_.size() <= payer.id) balances_.resize(payer.id + 1);
  Balance& balance = balances_[payer.id];
  balance.key = payer.key;
  balance.payer = &payer;
  ++balance.requests;
}

// All that an allocation needs for its bookkeeping, so that nothing can throw half-way through it.
inline void Pool::prepare(Payer* payer) {
  heap_.prepare();
  live_.prepare();
  if (payer) open_balance(*payer);
}

inline Address Pool::hand_out(BlockId id, Owner owner, PayerId payer) {
  Block& block = heap_[id];
  block.owner = static_cast<uint8_t>(owner);
  block.payer = payer;
  used_bytes_ += block.bytes;
  live_.insert(block.address, id);
  return block.address;
}

// Zero unless a free block has memory already.
inline Address Pool::allocate_ready(uint64_t bytes, bool long_lived, Owner owner, PayerId payer) {
  const BlockId id = heap_.find(list_of(0, long_lived), bytes);
  if (id == kNoBlock || !heap_.prepared() || !live_.prepared()) [[unlikely]]
    return 0;
  const RangeHeap::End end = heap_.best_end(id, bytes);
  const Block& hole = heap_[id];
  const Address address = end == RangeHeap::End::kBack ? hole.address + hole.bytes - bytes : hole.address;
  if (!segments_.has_memory(hole.notes.segment, address, bytes)) [[unlikely]]
    return 0;
  return hand_out(heap_.take(id, bytes, end), owner, payer);
}

[[gnu::flatten]] Address Pool::allocate_if_ready(const Request& request) {
  if (!plain_host_ || request.alignment > traits_.alignment || (request.alignment & (request.alignment - 1)) != 0 ||
      request.stream) {
    return 0;
  }
  lock_to_allocate();
  const std::lock_guard lock(host_lock_, std::adopt_lock);
  prepare(request.payer);
  return allocate_ready(rounded(request.bytes), request.long_lived, request.owner, id_of(request.payer));
}

Address Pool::allocate(const Request& request) {
  const Address address = allocate_if_ready(request);
  return address ? address : allocate_slowly(request);
}

// Only a plain host pool ever has a balance. That is a multiple of the unit, so it covers the rounding too.
[[gnu::flatten, gnu::hot, gnu::aligned(64)]] Address Pool::allocate_prepaid(uint64_t bytes, Owner owner, PayerId payer,
                                                                            uint64_t key) noexcept {
  lock_to_allocate();
  const std::lock_guard lock(host_lock_, std::adopt_lock);
  Balance* balance = balance_with(bytes, payer, key);
  if (!balance) [[unlikely]]
    return 0;
  bytes = backend::round_up(bytes, RangeHeap::kUnit);
  const Address address = allocate_ready(bytes, false, owner, payer);
  if (address) [[likely]] {
    balance->bytes -= bytes;
    ++balance->requests;
  }
  return address;
}

void Pool::note_paid(Payer& payer) {
  const std::lock_guard lock(mutex_);
  open_balance(payer);
}

[[gnu::noinline]] Address Pool::allocate_slowly(const Request& request) {
  segments_.backend().check_usable();
  const uint64_t alignment = request.alignment;
  if (alignment > kLargestAlignment || (alignment && !std::has_single_bit(alignment))) {
    throw Error(Fault::kBadArgument, strf("an alignment must be a power of two up to 2 MiB, not {}", alignment));
  }
  Order order{request, rounded(request.bytes), std::max(alignment, traits_.alignment) - traits_.alignment};
  if (request.stream) order.stream = request.stream->identity();
  order.in_graph = request.stream && !order.stream;
  if (order.in_graph && traits_.space.on_device() && !options_.checking) order.capture = Capture::on(*request.stream);
  if (order.bytes + order.padding >= RangeHeap::kLargest) refuse_size(request.bytes);

  if (const Address address = try_allocate(order)) return address;
  if (order.bytes <= segments_.backend().capacity()) {
    wait_for_streams();
    trim();
    order.last_try = true;
    if (const Address address = try_allocate(order)) return address;
    trim();
  }
  refuse_size(request.bytes);
}

Address Pool::try_allocate(const Order& order) {
  const std::lock_guard lock(mutex_);
  prepare(order.request.payer);
  if (order.capture) heap_.need_lists(list_of(lanes_.count() + 2, false));
  const uint32_t graph_lane = order.capture ? lanes_.lane_for(*order.capture) : 0;
  const BlockId found = find_or_add(order, graph_lane);
  if (found == kNoBlock) return 0;

  const ListId list = heap_[found].list;
  const uint64_t skipped = -heap_[found].address & (order.padding + traits_.alignment - 1);
  const BlockId padding = skipped ? heap_.take(found, skipped) : kNoBlock;
  const BlockId id =
      heap_.take(found, order.bytes, order.padding ? RangeHeap::End::kFront : heap_.best_end(found, order.bytes));
  if (padding != kNoBlock) heap_.put(padding, list);
  if (!commit(id)) return 0;

  heap_[id].notes.in_graph = order.in_graph;
  if (order.in_graph) heap_[id].notes.lane = graph_lane;
  if (red_zone_) tools::note_allocated(heap_[id].address, order.request.bytes);
  return hand_out(id, order.request.owner, id_of(order.request.payer));
}

BlockId Pool::find_or_add(const Order& order, uint32_t graph_lane) {
  const bool long_lived = order.request.long_lived;
  const uint64_t bytes = order.bytes + order.padding;
  const auto find = [&](ListId list, uint64_t size) {
    return traits_.mapped || order.last_try ? heap_.find(list, size) : find_in_fitting_segment(list, size, long_lived);
  };
  // Padding cut from a block that is still waiting would have no event of its own.
  if (order.stream && traits_.space.on_device() && order.padding == 0) {
    const uint32_t lane = lanes_.find(*order.request.stream->device, *order.stream);
    if (const BlockId id = lane ? find(list_of(lane, long_lived), bytes) : kNoBlock) return id;
  }
  if (const BlockId id = graph_lane ? heap_.find(list_of(graph_lane, long_lived), bytes) : kNoBlock) return id;
  poll();
  const ListId ready = list_of(0, long_lived);
  if (const BlockId id = find(ready, bytes)) return id;
  if (order.bytes > segments_.backend().capacity()) return kNoBlock;
  if (!traits_.mapped) release_superseded(ready, bytes);
  const auto range = segments_.add(bytes);
  if (!range) return kNoBlock;
  lowest_ = std::min(lowest_.load(), range->address);
  highest_ = std::max(highest_.load(), range->address + range->bytes);
  peak_held_bytes_ = std::max(peak_held_bytes_, segments_.held_bytes());
  try {
    keep_sweeping();
    return heap_.add(range->address, range->bytes, ready, {.segment = range->segment, .long_lived = long_lived});
  } catch (...) {
    segments_.remove(range->segment);  // without a block, nothing would ever use it or give it back
    throw;
  }
}

// A plain segment goes back only as a whole, so a small block must not keep a large one, least of all for long.
BlockId Pool::find_in_fitting_segment(ListId list, uint64_t bytes, bool long_lived) {
  const uint64_t largest = backend::round_up(long_lived ? bytes : bytes * kWidestSplit, traits_.segment_bytes);
  BlockId found = kNoBlock;
  heap_.each_free(list, bytes, [&](BlockId id) {
    if (heap_[id].bytes >= bytes && segments_.bytes_of(heap_[id].notes.segment) <= largest) found = id;
    return found == kNoBlock && heap_[id].bytes <= 2 * largest;
  });
  return found;
}

// Puts memory behind a taken block. On failure the block is free again.
bool Pool::commit(BlockId id) {
  if (segments_.has_memory(heap_[id].notes.segment, heap_[id].address, heap_[id].bytes)) return true;
  const auto undo = [&] { heap_.put(id, list_of(0, heap_[id].notes.long_lived)); };
  bool committed = false;
  try {
    keep_sweeping();
    if (heap_[id].bytes <= segments_.backend().capacity()) {
      make_room(heap_[id]);
      committed = segments_.commit(heap_[id]);
    }
  } catch (...) {
    undo();
    throw;
  }
  if (!committed) undo();
  allowance_ = std::max(allowance_, segments_.held_bytes());
  peak_held_bytes_ = std::max(peak_held_bytes_, segments_.held_bytes());
  return committed;
}

inline BlockTable::Slot& Pool::live_slot(Address address, Owner owner) {
  BlockTable::Slot& slot = live_.find(address);
  if (slot.id == kNoBlock || heap_[slot.id].owner != static_cast<uint8_t>(owner)) refuse_address(address);
  return slot;
}

inline bool Pool::frees_at_once(const Block& block) const {
  return plain_host_ && recorded_streams_.empty() && !block.notes.in_graph;
}

[[gnu::flatten]] uint64_t Pool::free(Address address, Owner owner, std::span<const Stream> streams) {
  if (!plain_host_ && abandoned()) return 0;
  const std::lock_guard lock(mutex_);
  BlockTable::Slot& slot = live_slot(address, owner);
  const BlockId id = slot.id;
  const uint64_t bytes = heap_[id].bytes;
  if (streams.empty() && frees_at_once(heap_[id])) [[likely]] {
    make_ready(id);
  } else {
    defer(id, streams);
  }
  live_.erase(slot);
  used_bytes_ -= bytes;
  return bytes;
}

[[gnu::flatten, gnu::hot, gnu::aligned(64)]] Freed Pool::free_paid(Address address, Owner owner) noexcept {
  if (address < lowest_.load(std::memory_order_relaxed) || address >= highest_.load(std::memory_order_relaxed))
    return {};
  const std::lock_guard lock(host_lock_);
  BlockTable::Slot& slot = live_.find(address);
  const BlockId id = slot.id;
  const Block& block = heap_[id];
  // Record zero has no payer either.
  if (block.payer == kNoPayer || block.owner != static_cast<uint8_t>(owner)) [[unlikely]]
    return {};
  if (!plain_host_) [[unlikely]]
    return free_instrumented(slot);
  const Freed freed = balances_[block.payer].earn(block.bytes);
  used_bytes_ -= block.bytes;
  live_.erase(slot);
  put_ready(id);
  return freed;
}

[[gnu::noinline]] Freed Pool::free_instrumented(BlockTable::Slot& slot) noexcept {
  const Freed freed{balances_[heap_[slot.id].payer].payer, heap_[slot.id].bytes};
  try {
    defer(slot.id, {});
  } catch (const std::bad_alloc&) {  // no room in the quarantine's list, so the block is never reused
  }
  live_.erase(slot);
  used_bytes_ -= freed.bytes;
  return freed;
}

uint64_t Pool::take_balance(PayerId payer) noexcept {
  const std::lock_guard lock(mutex_);
  return payer < balances_.size() ? std::exchange(balances_[payer].bytes, 0) : 0;
}

void Pool::record_stream(Address address, Owner owner, const Stream& stream) {
  if (abandoned()) return;
  const std::lock_guard lock(mutex_);
  std::vector<Stream>& streams = recorded_streams_[live_slot(address, owner).id];
  if (std::ranges::count(streams, stream) == 0) streams.push_back(stream);
}

void Pool::make_ready(BlockId id) {
  heap_[id].notes.fence = 0;
  put_ready(id);
}

inline void Pool::put_ready(BlockId id) {
  const Block& block = heap_[id];
  segments_.mark_used(block);
  heap_.put(id, list_of(0, block.notes.long_lived));
  keep_sweeping();
}

void Pool::keep_sweeping() {
  if (std::exchange(ticks_left_, kIdleTicks + 1) == 0 && options_.wake_sweeper) options_.wake_sweeper();
}

[[gnu::noinline]] void Pool::refuse_address(Address address) const {
  for (BlockId id = kIdStep; id < heap_.end(); id += kIdStep) {
    const Block& block = heap_[id];
    if (address - block.address >= block.bytes) continue;
    if (!live_.contains(block.address)) refuse_freed(traits_.space, address);
    if (address == block.address) refuse_other_owner(traits_.space, address);
    refuse_interior(traits_.space, address, address - block.address);
  }
  refuse_foreign(traits_.space, address);
}

void Pool::refuse_size(uint64_t bytes) {
  const Usage now = usage();
  const std::optional<uint64_t> free = segments_.backend().free_bytes();
  throw Error(Fault::kOutOfMemory,
              strf("out of memory in {}: wanted {}{}; the pool holds {}, of which {} is in use by {}",
                   traits_.space.name(), format_size(bytes), free ? strf(", and {} is free", format_size(*free)) : "",
                   format_size(now.held_bytes), format_size(now.used_bytes), plural(now.used_blocks, "block")));
}

Usage Pool::usage() const {
  if (abandoned()) return {};
  const std::lock_guard lock(mutex_);
  return {segments_.held_bytes(), used_bytes_, live_.size(), peak_held_bytes_};
}

uint64_t Pool::paid_requests() const {
  const std::lock_guard lock(mutex_);
  uint64_t requests = 0;
  for (size_t payer = kFirstFreePayer; payer < balances_.size(); ++payer) requests += balances_[payer].requests;
  return requests;
}

// Only the host's pool lives on in a child. The others' locks may be held across a driver call, and so are left alone.
void Pool::before_fork() {
  if (traits_.space == Space::host()) mutex_.lock();
}

void Pool::after_fork(bool in_child) {
  if (traits_.space != Space::host()) return;
  if (in_child) ticks_left_ = 0;  // so that the next free starts the child's own sweeper
  mutex_.unlock();
}

}  // namespace tenure::pool
