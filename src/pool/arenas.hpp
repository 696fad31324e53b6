// The host's pool, as several that each have a lock. Threads share the main arena, which packs their blocks best. One
// that keeps meeting another at its lock moves to the next arena, and comes back when it needs more memory in peace.
#pragma once

#include <array>

#include "pool/pool.hpp"

namespace tenure::pool {

// Null for the main one.
[[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]] extern constinit thread_local Pool* thread_arena;

// Thread-safe. A process has one, for as long as it lives.
class Arenas {
 public:
  // Filling a larger block takes a thousand times as long as the lock is held, and sharing those keeps the peak low.
  static constexpr uint64_t kLargestLocal = kMiB;

  static constexpr size_t kMost = 64;

  explicit Arenas(const Options& options);

  Pool& main() { return main_; }
  Pool& at(uint32_t number) { return number ? *sides_[number - 1] : main_; }

  Pool& own() { return thread_arena ? *thread_arena : main_; }
  // Where this thread's next short-lived block of that size comes from.
  Pool& for_size(uint64_t bytes) { return thread_arena && bytes <= kLargestLocal ? *thread_arena : main_; }

  // Where a block goes back to. For any address that is not a side arena's, that is the main one.
  Pool& holding(Address address) {
    const uint64_t count = side_count_.load(std::memory_order_acquire);
    if (count == 0) [[likely]]
      return main_;
    const uint64_t index = (address - sides_base_) >> side_shift_;
    return index < count ? *sides_[index] : main_;
  }

  // As for a pool, over all arenas.
  Address allocate(const Request& request);
  uint64_t take_balance(PayerId payer);
  uint64_t trim();
  Usage usage();

  template <class Visit>
  void each(Visit visit) {
    visit(main_);
    for (size_t index = 0; index < side_count_; ++index) visit(*sides_[index]);
  }

  // Moves the calling thread to the next arena, if there is one to be had.
  void move_on() noexcept;

  void before_fork();
  void after_fork(bool in_child);

 private:
  static constexpr size_t kMostSides = kMost - 1;

  void note_collision() noexcept;
  Pool* side(size_t index);

  const Options options_;
  Pool main_;

  // Each side arena has an equal share of one address range. They are made in order, as they are needed.
  alignas(64) std::atomic<size_t> side_count_{0};
  Address sides_base_ = 0;
  int side_shift_ = 0;
  std::array<std::unique_ptr<Pool>, kMostSides> sides_;
  size_t most_sides_ = 0;
  std::mutex mutex_;  // for making one
};

}  // namespace tenure::pool
