#include "pool/memory_tools.hpp"

#include <cstddef>

#include "base/cpu.hpp"

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*, size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*, size_t);
}

namespace tenure::pool::tools {
namespace {

using backend::Address;
using cpu::ask_valgrind;

enum ValgrindRequest : uint64_t {
  kIsRunning = 0x1001,
  kAllocated = 0x1301,
  kFreed = 0x1302,
  kNoAccess = 0x4D430000,
  kDefined = 0x4D430002,
};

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
