// Creation sites: turning a place in the code into a number quickly, and back into words.
#pragma once

#include <atomic>

#include "base/stack.hpp"

namespace tenure::lifetime {

// Sites go into this table. Set it before the first one is made.
void use_stack_table(StackTable& table);
StackTable& stack_table();

// Sites by a hash of their place, with no lock. When it is crowded it forgets some.
class SiteCache {
 public:
  std::optional<StackId> find(uint64_t hash) const {
    for (size_t probe = 0; probe < kProbes; ++probe) {
      const uint64_t word = words_[(hash + probe) % kSize].load(std::memory_order_acquire);
      if ((word & ~kSiteMask) == tag_of(hash)) return static_cast<StackId>(word & kSiteMask);
      if (word == 0) break;
    }
    return std::nullopt;
  }

  void add(uint64_t hash, StackId site) {
    size_t probe = 0;
    while (probe + 1 < kProbes && words_[(hash + probe) % kSize] != 0) ++probe;
    words_[(hash + probe) % kSize] = tag_of(hash) | static_cast<uint32_t>(site);
  }

 private:
  // Each word is the upper bits of a hash, and a site. A full table of stacks needs 17 bits.
  static constexpr uint64_t kSiteMask = (1U << 20) - 1;
  static constexpr size_t kSize = 8192;
  static constexpr size_t kProbes = 8;
  static uint64_t tag_of(uint64_t hash) { return (hash | (kSiteMask + 1)) & ~kSiteMask; }

  std::atomic<uint64_t> words_[kSize] = {};
};

// The frame to show for a site. Without a line, its `file` is a module and an offset. Empty for an unknown site.
Frame frame_of(StackId site);

}  // namespace tenure::lifetime
