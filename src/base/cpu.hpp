// All that depends on the processor, but for agent/dlsym_x86_64.S.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenure::cpu {

inline constexpr const char* kName = "x86-64";
inline constexpr uintptr_t kPageSize = 4096;

// ELF's numbers for this machine, and for the relocations that give a module the address of a function.
inline constexpr uint16_t kElfMachine = 62;
constexpr bool is_import_relocation(uint64_t type) { return type == 6 /* GLOB_DAT */ || type == 7 /* JUMP_SLOT */; }
// And for the one that puts an address into a variable.
constexpr bool is_pointer_relocation(uint64_t type) { return type == 1 /* R_X86_64_64 */; }

// The kernel's number for it, which filters on system calls look at.
inline constexpr uint32_t kAuditArchitecture = 0xc000003e;

// The oldest symbol version that glibc has here.
inline constexpr const char* kFirstGlibcVersion = "GLIBC_2.2.5";

// For the body of a spinning loop.
inline void relax() { __builtin_ia32_pause(); }

// Differs from call to call, and needs no system call.
inline uint64_t cycle_count() { return __builtin_ia32_rdtsc(); }

// Differs from thread to thread.
inline const void* thread_identity() { return __builtin_thread_pointer(); }

// Where a call left its return address, given the stack pointer of the caller.
constexpr uintptr_t return_address_slot(uintptr_t callers_stack) { return callers_stack - sizeof(uintptr_t); }

// What it takes to find a frame's caller, and DWARF's numbers for two of them.
struct Registers {
  uintptr_t return_address;
  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
};
inline constexpr uint64_t kFramePointerRegister = 6;
inline constexpr uint64_t kStackPointerRegister = 7;

// As they will be when the function with this `__builtin_frame_address(0)` has returned.
[[gnu::no_sanitize("address", "thread")]] inline Registers registers_of_caller(const void* frame) {
  const auto* words = static_cast<const uintptr_t*>(frame);
  return {words[1], reinterpret_cast<uintptr_t>(words + 2), words[0]};
}

// Past the C library and whatever wraps it. A failure is the negated errno.
inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long fourth asm("r10") = d;
  register long fifth asm("r8") = e;
  register long sixth asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

// Stands for a struct that is passed by value and changes between builds. Any struct over 16 bytes travels on the
// stack, so copying more of the stack than it takes forwards it whole.
struct ByValue {
  void* words[80];
};

// Valgrind's client request: four rotations that add up to none, which only its own processor takes for a call.
inline uint64_t ask_valgrind(uint64_t request, uint64_t first = 0, uint64_t second = 0) {
  const uint64_t arguments[6] = {request, first, second};
  uint64_t answer = 0;
  asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
               : "+d"(answer)
               : "a"(arguments)
               : "cc", "memory");
  return answer;
}

}  // namespace tenure::cpu
