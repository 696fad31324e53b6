// What depends on the processor. Each has a header with the same names; cpu_x86_64.hpp explains them.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__aarch64__)
#include "base/cpu_aarch64.hpp"
#else
#include "base/cpu_x86_64.hpp"
#endif

namespace tenure::cpu {

// Every page size is a multiple of it. So what is readable at one address is readable up to the next multiple.
inline constexpr uintptr_t kSmallestPage = 4096;

// Differs from thread to thread.
inline const void* thread_identity() { return __builtin_thread_pointer(); }

// A running function, as `TENURE_THIS_FRAME` gives it.
struct Frame {
  const void* record;  // the caller's frame pointer, and then the return address
  const void* callers_stack;

  uintptr_t return_address_slot() const { return reinterpret_cast<uintptr_t>(record) + sizeof(uintptr_t); }
};
#define TENURE_THIS_FRAME (::tenure::cpu::Frame{__builtin_frame_address(0), __builtin_dwarf_cfa()})

// What it takes to find a frame's caller.
struct Registers {
  uintptr_t return_address;
  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
};

// As they will be when that function has returned.
[[gnu::no_sanitize("address", "thread")]] inline Registers registers_of_caller(Frame frame) {
  const auto* words = static_cast<const uintptr_t*>(frame.record);
  return {without_signature(words[1]), reinterpret_cast<uintptr_t>(frame.callers_stack), words[0]};
}

// Stands for a struct that is passed by value and changes between builds. Any struct over 16 bytes travels in memory,
// on the stack or behind a pointer, so copying more than it takes forwards it whole.
struct ByValue {
  void* words[80];
};

// The start of such a struct as a result. A copy would lose the rest, so that does not link.
struct Returned {
  Returned() : words{} {}
  Returned(const Returned&);

  void* words[4];
};

}  // namespace tenure::cpu
