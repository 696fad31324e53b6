// Reads a module's unwind tables (DWARF call frame information), as far as finding a function's caller needs.
#pragma once

#include <cstdint>
#include <optional>

namespace tenure {

// How to get from a frame to its caller's. The "frame address" is the caller's stack pointer.
struct FrameRule {
  enum class Base : uint8_t { kUnchanged, kUnknown, kStackPointer, kFramePointer, kFrameAddress };
  struct Place {
    Base base = Base::kUnchanged;
    int64_t offset = 0;
  };

  Place frame_address{Base::kUnknown};
  bool frame_address_is_stored = false;  // at that place, as in a function that realigns its stack
  Place return_address;                  // kUnknown in a thread's outermost frame
  Place frame_pointer;
  bool is_signal_frame = false;
};

// Nothing for code that is in no module, or has no table. Tables that a JIT registers are not trusted: they often hold
// only where it throws. It takes no lock and allocates nothing.
std::optional<FrameRule> frame_rule_at(uintptr_t address);

}  // namespace tenure
