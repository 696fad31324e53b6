// Walks the calling thread's stack. libgcc's unwinder trusts every table, and faults or aborts where one is wrong, as
// under a JIT's frame or in hand-written code. This one proves each address before it reads it, and otherwise stops.
#pragma once

#include "base/cpu.hpp"

namespace tenure {

// It takes no lock and allocates nothing.
class Unwinder {
 public:
  enum class End { kNotYet, kOutermost, kSignalHandler, kUnknownCode };

  // Starts at the caller of that function.
  explicit Unwinder(cpu::Frame frame);

  uintptr_t return_address() const { return registers_.return_address; }
  // Where on the stack that was found.
  uintptr_t slot() const { return slot_; }

  // Goes one frame outwards. False at the end.
  bool step();
  End end() const { return end_; }

 private:
  bool load(uintptr_t address, uintptr_t& value);
  bool stop(End end) { return end_ = end, false; }

  cpu::Registers registers_;
  uintptr_t slot_;
  uintptr_t readable_page_;
  End end_ = End::kNotYet;
};

}  // namespace tenure
