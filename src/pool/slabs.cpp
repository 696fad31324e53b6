#include "pool/slabs.hpp"

#include <sys/mman.h>

#include "backend/host.hpp"
#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "pool/misuse.hpp"

namespace tenure::pool {
namespace {

using backend::round_down;
using backend::round_up;

constexpr uint64_t kSlabBytes = 64 * kKiB;
constexpr Grain kSlabGrains = kSlabBytes / kGrainBytes;
// This many slabs' entries fill whole pages of the large tables.
constexpr size_t kTableStep = 64;

uint32_t blocks_per_slab(SizeClass size_class) { return kSlabBytes / kClassBytes[size_class]; }

// The system's pages in a slab that a block touches.
uint16_t pages_under(Grain grain, SizeClass size_class) {
  const uint64_t first = grain % kSlabGrains * kGrainBytes;
  const uint64_t last = first + kClassBytes[size_class] - 1;
  return static_cast<uint16_t>((2U << last / cpu::page_size()) - (1U << first / cpu::page_size()));
}

}  // namespace

struct alignas(64) Slabs::Slab {
  uint64_t free[kSlabGrains / 64];  // a bit at the first grain of each free block
  Slab* previous;
  Slab* next;
  uint32_t free_count;
  uint16_t discarded_pages;
  uint8_t idle_ticks;
  std::atomic<SizeClass> size_class;

  bool is_free(Grain grain) const { return free[grain / 64] >> grain % 64 & 1; }

  void link(Shelf& shelf) {
    previous = nullptr;
    next = std::exchange(shelf.first, this);
    if (next) next->previous = this;
  }

  void unlink(Shelf& shelf) {
    (previous ? previous->next : shelf.first) = next;
    if (next) next->previous = previous;
  }
};

// The region as a single segment. Its tables get and lose their memory with the slabs that they describe.
class Slabs::RegionBackend final : public backend::Backend {
 public:
  RegionBackend(Slabs& owner, uint64_t bytes)
      : Backend({Space::host(), /*mapped=*/true, kSlabBytes, kSlabBytes, kSlabBytes, bytes}), owner_(owner) {
    const uint64_t live_bytes = bytes / kGrainBytes;
    const uint64_t tag_bytes = live_bytes * sizeof(uint32_t);
    const uint64_t all = bytes + live_bytes + tag_bytes + round_up(bytes / kSlabBytes * sizeof(Slab), cpu::page_size());
    const Address base = bytes ? backend::reserve_addresses(all, /*huge_pages=*/false) : 0;
    mapping_ = {base, all};
    // Readable from the start, so that any pointer into the region can be looked up.
    if (!base || mprotect(backend::to_pointer(base + bytes), all - bytes, PROT_READ) != 0) return;
    owner.region_ = {base, bytes, reinterpret_cast<std::atomic<SizeClass>*>(base + bytes),
                     reinterpret_cast<std::atomic<uint32_t>*>(base + bytes + live_bytes)};
    owner.slabs_ = reinterpret_cast<Slab*>(base + bytes + live_bytes + tag_bytes);
  }

  // Setting the pools up may fail half-way, and is tried again with each request.
  ~RegionBackend() override {
    if (mapping_.first) backend::unreserve_addresses(mapping_.first, mapping_.second);
  }

  Address reserve(uint64_t) override { return std::exchange(reserved_, true) ? 0 : owner_.region_.base; }

  void unreserve(Address, uint64_t) noexcept override { reserved_ = false; }

  bool commit(Address address, uint64_t bytes) override {
    const size_t count = (address + bytes - owner_.region_.base) / kSlabBytes;
    const size_t accessible = std::min(round_up(count, kTableStep), capacity() / kSlabBytes);
    if (count > committed_.size() && !extend(accessible)) return false;
    std::fill_n(committed_.begin() + static_cast<ptrdiff_t>(count - bytes / kSlabBytes), bytes / kSlabBytes, true);
    return true;
  }

  void decommit(Address address, uint64_t bytes) noexcept override {
    size_t low = (address - owner_.region_.base) / kSlabBytes;
    size_t high = low + bytes / kSlabBytes;
    std::fill_n(committed_.begin() + static_cast<ptrdiff_t>(low), high - low, false);
    // A page of a table goes with the last of the slabs that share it.
    while (low % kTableStep != 0 && !committed_[low - 1]) --low;
    while (high % kTableStep != 0 && high < committed_.size() && !committed_[high]) ++high;
    each_part(low, high, [](Address first, Address end) {
      first = round_up(first, cpu::page_size());
      end = round_down(end, cpu::page_size());
      if (first < end) backend::discard_pages(first, end - first);
    });
  }

  uint64_t capacity() override { return owner_.region_.bytes; }
  std::optional<uint64_t> free_bytes() noexcept override { return std::nullopt; }

 private:
  bool extend(size_t count) {
    bool granted = true;
    each_part(committed_.size(), count, [&](Address first, Address end) {
      first = round_down(first, cpu::page_size());
      granted = granted && backend::make_accessible(first, round_up(end, cpu::page_size()) - first);
    });
    if (!granted) return false;
    committed_.resize(count);
    owner_.slab_count_ = count;
    return true;
  }

  // The address ranges that belong to the slabs [first, end).
  template <class Visit>
  void each_part(size_t first, size_t end, Visit visit) const {
    const auto part = [&](Address table, uint64_t stride) { visit(table + first * stride, table + end * stride); };
    part(owner_.region_.base, kSlabBytes);
    part(backend::to_address(owner_.region_.live), kSlabGrains);
    part(backend::to_address(owner_.region_.tags), kSlabGrains * sizeof(uint32_t));
    part(backend::to_address(owner_.slabs_), sizeof(Slab));
  }

  Slabs& owner_;
  std::pair<Address, uint64_t> mapping_;
  bool reserved_ = false;
  std::vector<bool> committed_;  // for each slab that is accessible
};

Slabs::Slabs(uint64_t bytes, const Options& options) : pool_(std::make_unique<RegionBackend>(*this, bytes), options) {}

Address Slabs::address_of(const Slab& slab) const {
  return region_.base + static_cast<uint64_t>(&slab - slabs_) * kSlabBytes;
}

bool Slabs::add_slab(SizeClass size_class) noexcept {
  Address address = 0;
  try {
    address = pool_.allocate({kSlabBytes});
  } catch (const std::exception&) {
    return false;
  }
  Slab& slab = slabs_[(address - region_.base) / kSlabBytes];
  std::ranges::fill(slab.free, 0);
  slab.free_count = blocks_per_slab(size_class);
  const Grain stride = kClassBytes[size_class] / kGrainBytes;
  for (Grain grain = 0; grain < slab.free_count * stride; grain += stride) {
    slab.free[grain / 64] |= uint64_t{1} << grain % 64;
  }
  slab.discarded_pages = 0;
  slab.size_class = size_class;
  slab.link(shelves_[size_class]);
  return true;
}

void Slabs::drop_slab(Shelf& shelf, Slab& slab) noexcept {
  slab.unlink(shelf);
  shelf.discarded_pages -= std::popcount(slab.discarded_pages);
  slab.size_class = 0;
  pool_.free(address_of(slab));
}

size_t Slabs::take(SizeClass size_class, std::span<Grain> blocks) noexcept {
  Shelf& shelf = shelves_[size_class];
  const std::lock_guard lock(shelf.mutex);
  size_t count = 0;
  while (count < blocks.size() && (shelf.first || add_slab(size_class))) {
    Slab& slab = *shelf.first;
    const size_t first = count;
    const size_t end = std::min(blocks.size(), count + slab.free_count);
    Grain word_start = static_cast<Grain>(&slab - slabs_) * kSlabGrains;
    for (uint64_t* word = slab.free; count < end; ++word, word_start += 64) {
      uint64_t bits = *word;
      for (; bits && count < end; bits &= bits - 1) blocks[count++] = word_start + std::countr_zero(bits);
      *word = bits;
    }
    for (size_t index = first; slab.discarded_pages && index < end; ++index) {
      const uint16_t revived = slab.discarded_pages & pages_under(blocks[index], size_class);
      slab.discarded_pages ^= revived;
      shelf.discarded_pages -= std::popcount(revived);
    }
    slab.idle_ticks = 0;
    slab.free_count -= end - first;
    if (slab.free_count == 0) slab.unlink(shelf);
  }
  shelf.taken += count;
  return count;
}

void Slabs::give(SizeClass size_class, std::span<const Grain> blocks) noexcept {
  Shelf& shelf = shelves_[size_class];
  const uint32_t all = blocks_per_slab(size_class);
  const std::lock_guard lock(shelf.mutex);
  for (const Grain grain : blocks) {
    Slab& slab = slabs_[grain / kSlabGrains];
    slab.free[grain % kSlabGrains / 64] |= uint64_t{1} << grain % 64;
    slab.idle_ticks = 0;
    if (++slab.free_count == 1) slab.link(shelf);
    // The last one stays until the next tick, or a single block could make and drop a slab each time.
    if (slab.free_count == all && (slab.previous || slab.next)) drop_slab(shelf, slab);
  }
  shelf.taken -= blocks.size();
}

void Slabs::refuse(Address address) const {
  const uint64_t offset = address - region_.base;
  const SizeClass size_class = slabs_[offset / kSlabBytes].size_class;
  const uint64_t into = size_class ? offset % kSlabBytes % kClassBytes[size_class] : 0;
  if (into && region_.live[(offset - into) / kGrainBytes]) refuse_interior(Space::host(), address, into);
  refuse_freed(Space::host(), address);
}

// So that a few survivors of a burst do not keep all of its slabs.
void Slabs::discard_free_pages(Shelf& shelf, Slab& slab) {
  const SizeClass size_class = slab.size_class;
  const Grain stride = kClassBytes[size_class] / kGrainBytes;
  uint16_t kept = slab.discarded_pages;
  for (Grain grain = 0; grain + stride <= kSlabGrains; grain += stride) {
    if (!slab.is_free(grain)) kept |= pages_under(grain, size_class);
  }
  unsigned pages = ~kept & ((1U << kSlabBytes / cpu::page_size()) - 1);
  slab.discarded_pages |= pages;
  shelf.discarded_pages += std::popcount(pages);
  while (pages) {
    const int first = std::countr_zero(pages);
    const int count = std::countr_one(pages >> first);
    backend::discard_pages(address_of(slab) + first * cpu::page_size(), count * cpu::page_size());
    pages &= ~0U << (first + count);
  }
}

// True if some slab is not yet idle enough.
bool Slabs::tidy(bool everything) {
  bool again = false;
  for (size_t index = 0; index < slab_count_; ++index) {
    Slab& slab = slabs_[index];
    const SizeClass size_class = slab.size_class;
    if (!size_class) continue;
    Shelf& shelf = shelves_[size_class];
    const std::lock_guard lock(shelf.mutex);
    if (slab.size_class != size_class || slab.free_count == 0 || slab.idle_ticks > kIdleTicks) continue;
    if (slab.free_count == blocks_per_slab(size_class)) {
      drop_slab(shelf, slab);
    } else if (everything || ++slab.idle_ticks > kIdleTicks) {
      discard_free_pages(shelf, slab);
    } else {
      again = true;
    }
  }
  return again;
}

uint64_t Slabs::trim() {
  const uint64_t held = usage().held_bytes;
  tidy(true);
  pool_.trim();
  return saturating_sub(held, usage().held_bytes);
}

bool Slabs::sweep() {
  const bool again = tidy(false);
  return pool_.sweep() || again;
}

Usage Slabs::usage() const {
  Usage all = pool_.usage();
  all.used_bytes = all.used_blocks = 0;
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    const Shelf& shelf = shelves_[size_class];
    const std::lock_guard lock(shelf.mutex);
    all.used_blocks += shelf.taken;
    all.used_bytes += shelf.taken * kClassBytes[size_class];
    all.held_bytes -= std::min(all.held_bytes, shelf.discarded_pages * cpu::page_size());
  }
  return all;
}

void Slabs::before_fork() {
  for (Shelf& shelf : shelves_) shelf.mutex.lock();
  pool_.before_fork();
}

void Slabs::after_fork(bool in_child) {
  pool_.after_fork(in_child);
  for (Shelf& shelf : shelves_) shelf.mutex.unlock();
}

}  // namespace tenure::pool
