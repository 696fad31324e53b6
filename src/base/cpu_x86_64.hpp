// Include base/cpu.hpp instead.
#pragma once

#include <cstdint>

namespace tenure::cpu {

inline constexpr const char* kName = "x86-64";
// As in the folders of other projects' packages: linux-x64 in a jar and in NuGet, and x86_64-linux-gnu in Debian.
#define TENURE_CPU_IN_JARS "x64"
#define TENURE_CPU_IN_NUGET "x64"
#define TENURE_CPU_IN_DEBIAN "x86_64"

constexpr uintptr_t page_size() { return 4096; }

// ELF's numbers for this machine, and for the relocations that give a module the address of a function.
inline constexpr uint16_t kElfMachine = 62;
constexpr bool is_import_relocation(uint64_t type) { return type == 6 /* GLOB_DAT */ || type == 7 /* JUMP_SLOT */; }
// And for the one that puts an address into a variable.
constexpr bool is_pointer_relocation(uint64_t type) { return type == 1 /* R_X86_64_64 */; }

// The kernel's number for it, which filters on system calls look at.
inline constexpr uint32_t kAuditArchitecture = 0xc000003e;

// The oldest symbol version that glibc has here.
inline constexpr const char* kFirstGlibcVersion = "GLIBC_2.2.5";

// DWARF's numbers.
inline constexpr uint64_t kFramePointerRegister = 6;
inline constexpr uint64_t kStackPointerRegister = 7;

// The instructions to which a signal handler returns, if no unwind table describes them. Else zero.
inline constexpr uint64_t kUndescribedEndOfHandler = 0;

// Whether the pointer to a result in memory takes the place of the first argument.
inline constexpr bool kResultPointerIsFirst = true;

// The address in a return address that was saved on the stack.
constexpr uintptr_t without_signature(uintptr_t saved) { return saved; }

// Whether a thread's loads take effect in their order, without a fence.
inline constexpr bool kOrdersLoads = true;

// Earlier stores are seen before later ones. Unlike a fence of C++, ThreadSanitizer accepts it.
inline void order_stores() { asm volatile("" ::: "memory"); }

// For the body of a spinning loop.
inline void relax() { __builtin_ia32_pause(); }

// Differs from call to call, and needs no system call.
inline uint64_t cycle_count() { return __builtin_ia32_rdtsc(); }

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
