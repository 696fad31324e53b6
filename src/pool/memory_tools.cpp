#include "pool/memory_tools.hpp"

#include <cstddef>

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*, size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*, size_t);
}

namespace tenure::pool::tools {
namespace {

using backend::Address;

enum ValgrindRequest : uint64_t {
  kIsRunning = 0x1001,
  kAllocated = 0x1301,
  kFreed = 0x1302,
  kNoAccess = 0x4D430000,
  kDefined = 0x4D430002,
};

// Valgrind's client request: four rotations that add up to none, which only its own processor takes for a call.
uint64_t ask_valgrind(ValgrindRequest request, uint64_t first = 0, uint64_t second = 0) {
  const uint64_t arguments[6] = {request, first, second};
  uint64_t answer = 0;
  asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
               : "+d"(answer)
               : "a"(arguments)
               : "cc", "memory");
  return answer;
}

void tell_sanitizer(decltype(__asan_poison_memory_region)* function, Address address, uint64_t bytes) {
  if (function) function(backend::to_pointer(address), bytes);
}

}  // namespace

bool present() { return __asan_poison_memory_region != nullptr || ask_valgrind(kIsRunning) != 0; }

void note_allocated(Address address, uint64_t bytes) {
  tell_sanitizer(__asan_unpoison_memory_region, address, bytes);
  ask_valgrind(kAllocated, address, bytes);
}

void note_freed(Address address, uint64_t bytes) {
  tell_sanitizer(__asan_poison_memory_region, address, bytes);
  ask_valgrind(kFreed, address);
}

void note_unmapped(Address address, uint64_t bytes) { tell_sanitizer(__asan_unpoison_memory_region, address, bytes); }

void forbid(Address address, uint64_t bytes) {
  tell_sanitizer(__asan_poison_memory_region, address, bytes);
  ask_valgrind(kNoAccess, address, bytes);
}

void allow(Address address, uint64_t bytes) {
  tell_sanitizer(__asan_unpoison_memory_region, address, bytes);
  ask_valgrind(kDefined, address, bytes);
}

}  // namespace tenure::pool::tools
