// The managed walker takes tens of microseconds, and a loop comes back with the very same stack. This recognises it.
#pragma once

#include <array>
#include <chrono>
#include <span>

#include "base/stack.hpp"

namespace tenure::runtimes::dotnet {

struct Walked {
  StackId id = StackId::kUnknown;
  uint64_t calls = 0;  // a hash of each frame's offset in machine code, which tells two calls on one line apart

  bool operator==(const Walked&) const = default;
};

// Only the runtime knows which words of a stack are return addresses: small methods keep no frame pointer. So this
// remembers every word that could be one, and drops those that differ between two walks with the same result.
// Thread-safe. `stack` runs from the return address into managed code to the end of the thread's stack.
class KnownStacks {
 public:
  std::optional<StackId> find(std::span<const uintptr_t> stack);
  void remember(std::span<const uintptr_t> stack, Walked walked);

 private:
  using Clock = std::chrono::steady_clock;

  struct Word {
    size_t at;
    uintptr_t value;
  };

  struct Known {
    size_t size = 0;
    Walked walked;
    Clock::time_point confirmed;
    std::vector<Word> words;

    bool matches(std::span<const uintptr_t> stack) const;
  };

  struct Set {
    std::mutex mutex;
    std::array<Known, 8> stacks;
  };

  Set& set_of(std::span<const uintptr_t> stack) { return sets_[mix(stack.size(), stack.front()) % sets_.size()]; }

  std::array<Set, 32> sets_;
};

}  // namespace tenure::runtimes::dotnet
