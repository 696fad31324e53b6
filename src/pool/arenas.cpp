#include "pool/arenas.hpp"

#include <thread>

#include "backend/host.hpp"

namespace tenure::pool {
namespace {

using namespace std::chrono_literals;

// Threads that compute between their requests collide now and then, and lose nothing by it. This many collisions in so
// short a time mean that they do little else than allocate.
constexpr uint32_t kCollisionsToMove = 8;
constexpr Duration kCollisionWindow = 10ms;
constexpr Duration kPeace = 1s;

constexpr uint64_t kSideBytes = kGiB;
constexpr uint64_t kSmallestSide = 16 * kMiB;

struct Collisions {
  Clock::time_point since;
  uint32_t count = 0;
};
constinit thread_local Collisions collisions;

// A side arena's share of the range, as its only segment.
class ShareBackend final : public backend::Backend {
 public:
  ShareBackend(const backend::Traits& traits, Address start) : Backend(traits), start_(start), accessible_end_(start) {}

  Address reserve(uint64_t bytes) override { return bytes > capacity() || std::exchange(reserved_, true) ? 0 : start_; }
  void unreserve(Address, uint64_t) noexcept override { reserved_ = false; }

  bool commit(Address address, uint64_t bytes) override {
    const Address end = address + bytes;
    if (end > accessible_end_ && !backend::make_accessible(accessible_end_, end - accessible_end_)) return false;
    accessible_end_ = std::max(accessible_end_, end);
    return true;
  }

  void decommit(Address address, uint64_t bytes) noexcept override { backend::discard_pages(address, bytes); }
  uint64_t capacity() override { return traits().segment_bytes; }
  std::optional<uint64_t> free_bytes() noexcept override { return std::nullopt; }

 private:
  const Address start_;
  Address accessible_end_;
  bool reserved_ = false;
};

template <class OnCollision>
Options watching_collisions(Options options, OnCollision on_collision) {
  options.on_collision = on_collision;
  return options;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local Pool* thread_arena = nullptr;

Arenas::Arenas(const Options& options)
    : options_(watching_collisions(options, [this] { note_collision(); })),
      main_(backend::make_host_backend(), options_) {}

Address Arenas::allocate(const Request& request) {
  Pool& arena = request.long_lived || request.alignment || request.stream ? main_ : for_size(request.bytes);
  if (&arena == &main_) return main_.allocate(request);
  if (const Address address = arena.allocate_if_ready(request)) return address;
  try {
    if (Clock::now() - collisions.since < kPeace) return arena.allocate(request);
  } catch (const backend::Error&) {  // its share is full
  }
  thread_arena = nullptr;
  return main_.allocate(request);
}

void Arenas::note_collision() noexcept {
  if (const auto now = Clock::now(); now - collisions.since > kCollisionWindow) collisions = {now};
  if (++collisions.count >= kCollisionsToMove) move_on();
}

void Arenas::move_on() noexcept {
  // The checking mode's quarantine is one for the whole pool.
  if (main_.instrumented()) return;
  collisions = {Clock::now()};
  const size_t next = thread_arena ? thread_arena->number() : 0;
  try {
    thread_arena = next < side_count_ ? sides_[next].get() : side(next);
  } catch (const std::bad_alloc&) {
  }
}

// Null if there are as many arenas as processors, or no addresses for more.
Pool* Arenas::side(size_t index) {
  const std::lock_guard lock(mutex_);
  backend::Traits traits = main_.traits();
  if (!sides_base_) {
    const uint64_t affordable = backend::affordable_address_space(kMostSides * kSideBytes);
    const size_t wanted = std::clamp<size_t>(std::thread::hardware_concurrency(), 2, kMost) - 1;
    most_sides_ = std::min(wanted, affordable / kSmallestSide);
    if (most_sides_ == 0) return nullptr;
    side_shift_ = std::countr_zero(std::bit_floor(std::min(kSideBytes, affordable / most_sides_)));
    sides_base_ = backend::reserve_addresses(most_sides_ << side_shift_, traits.group_bytes > traits.page_bytes);
  }
  if (!sides_base_ || index >= most_sides_) return nullptr;
  if (index == side_count_) {
    traits.segment_bytes = uint64_t{1} << side_shift_;
    auto share = std::make_unique<ShareBackend>(traits, sides_base_ + (index << side_shift_));
    sides_[index] = std::make_unique<Pool>(std::move(share), options_, index + 1);
    ++side_count_;
  }
  return sides_[index].get();
}

uint64_t Arenas::take_balance(PayerId payer) {
  uint64_t bytes = 0;
  each([&](Pool& arena) { bytes += arena.take_balance(payer); });
  return bytes;
}

uint64_t Arenas::trim() {
  uint64_t released = 0;
  each([&](Pool& arena) { released += arena.trim(); });
  return released;
}

Usage Arenas::usage() {
  Usage all;
  each([&](const Pool& arena) { all += arena.usage(); });
  return all;
}

void Arenas::before_fork() {
  mutex_.lock();
  each([](Pool& arena) { arena.before_fork(); });
}

void Arenas::after_fork(bool in_child) {
  each([&](Pool& arena) { arena.after_fork(in_child); });
  mutex_.unlock();
}

}  // namespace tenure::pool
