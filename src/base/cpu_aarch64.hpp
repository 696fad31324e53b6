// Include base/cpu.hpp instead.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace tenure::cpu {

inline constexpr const char* kName = "aarch64";
#define TENURE_CPU_IN_JARS "aarch64"
#define TENURE_CPU_IN_NUGET "arm64"
#define TENURE_CPU_IN_DEBIAN "aarch64"

// 4, 16 or 64 KiB, as the kernel was built.
inline uintptr_t page_size() { return static_cast<uintptr_t>(getpagesize()); }

inline constexpr uint16_t kElfMachine = 183;
constexpr bool is_import_relocation(uint64_t type) {
  return type == 1025 /* GLOB_DAT */ || type == 1026 /* JUMP_SLOT */;
}
constexpr bool is_pointer_relocation(uint64_t type) { return type == 257 /* R_AARCH64_ABS64 */; }

inline constexpr uint32_t kAuditArchitecture = 0xc00000b7;
inline constexpr const char* kFirstGlibcVersion = "GLIBC_2.17";
inline constexpr uint64_t kFramePointerRegister = 29;
inline constexpr uint64_t kStackPointerRegister = 31;

// mov x8, #139; svc #0
inline constexpr uint64_t kUndescribedEndOfHandler = 0xd4000001'd2801168;

// It travels in x8.
inline constexpr bool kResultPointerIsFirst = false;

// xpaclri, which does nothing on a processor without pointer authentication.
inline uintptr_t without_signature(uintptr_t saved) {
  register uintptr_t link asm("x30") = saved;
  asm("hint #7" : "+r"(link));
  return link;
}

inline constexpr bool kOrdersLoads = false;

inline void order_stores() { asm volatile("dmb ishst" ::: "memory"); }

// `yield` takes no time on most cores.
inline void relax() { asm volatile("isb" ::: "memory"); }

inline uint64_t cycle_count() {
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
}

inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long which asm("x8") = number;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  asm volatile("svc #0"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
}

inline uint64_t ask_valgrind(uint64_t request, uint64_t first = 0, uint64_t second = 0) {
  const uint64_t arguments[6] = {request, first, second};
  register uint64_t answer asm("x3") = 0;
  register const uint64_t* passed asm("x4") = arguments;
  asm volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
               : "+r"(answer)
               : "r"(passed)
               : "cc", "memory");
  return answer;
}

}  // namespace tenure::cpu
