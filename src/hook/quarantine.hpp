// The blocks of released objects. They stay allocated, so that no new object can take their addresses, whoever makes
// it.
#pragma once

#include <map>

#include "base/units.hpp"
#include "hook/misuse.hpp"

namespace tenure::hook {

// Not thread-safe.
class Quarantine {
 public:
  // For the blocks and their bookkeeping together.
  static constexpr size_t kMostBytes = 4 * kMiB;

  // Null where the allocator does not tell a block's size.
  using SizeOf = size_t (*)(void*);
  explicit Quarantine(SizeOf size_of) : size_of_(size_of) {}

  // Takes over a block of malloc's, and frees the oldest to make room. A block that cannot be kept is freed at once.
  void add(void* block, const Release& release) noexcept;

  // Also for an address inside a block, such as a member's.
  const Release* find(const void* address) const;

 private:
  struct Entry {
    Release release;
    size_t bytes;
    uintptr_t next = 0;  // the block that came after this one
  };

  size_t cost_of(size_t bytes) const;
  void free_oldest();

  const SizeOf size_of_;
  std::map<uintptr_t, Entry> entries_;
  uintptr_t oldest_ = 0;
  Entry* newest_ = nullptr;
  size_t cost_ = 0;
};

}  // namespace tenure::hook
