// Where a pool's bytes come from.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/error.hpp"
#include "backend/space.hpp"

namespace tenure::backend {

// `unit` is a power of two.
constexpr uint64_t round_down(uint64_t number, uint64_t unit) { return number & ~(unit - 1); }
constexpr uint64_t round_up(uint64_t number, uint64_t unit) { return round_down(number + unit - 1, unit); }

struct Traits {
  Space space;
  // Addresses are reserved first, and get memory page by page. Otherwise `reserve` is a plain allocation.
  bool mapped = true;
  uint64_t alignment = 0;      // of every block
  uint64_t page_bytes = 0;     // the unit of `commit` and `decommit`
  uint64_t group_bytes = 0;    // an aligned run of pages that gets its memory all at once: a huge page
  uint64_t segment_bytes = 0;  // how much to reserve at a time
};

// Not thread-safe, but for `capacity`, `free_bytes` and `check_usable`: its pool makes one call at a time.
// Taking memory throws Error for any failure but exhaustion. Giving it back never fails, even on a lost device.
class Backend {
 public:
  virtual ~Backend() = default;
  const Traits& traits() const { return traits_; }

  // `bytes` is a multiple of `group_bytes`. Zero if there is no room.
  virtual Address reserve(uint64_t bytes) = 0;
  // A whole reservation, with no page committed.
  virtual void unreserve(Address address, uint64_t bytes) noexcept = 0;

  // Whole pages of one reservation: all of them, or none and false. Only if `mapped`.
  virtual bool commit(Address /*address*/, uint64_t /*bytes*/) { return true; }
  // Work that uses the pages must have finished.
  virtual void decommit(Address /*address*/, uint64_t /*bytes*/) noexcept {}

  // No larger request can ever succeed.
  virtual uint64_t capacity() = 0;
  // What the system or driver says is free now, which is no promise.
  virtual std::optional<uint64_t> free_bytes() noexcept = 0;

  // Throws if the device is lost, or belongs to the parent process.
  virtual void check_usable() const {}

 protected:
  explicit Backend(const Traits& traits) : traits_(traits) {}

 private:
  Traits traits_;
};

}  // namespace tenure::backend
