// The `new` and `delete` of libtenure and the agent. They are hidden, so the host keeps its own.
#include <cstdlib>
#include <new>

#include "base/own_heap.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void*);  // NOLINT

void* operator new(size_t bytes) {
  const bool apart = tenure::own_heap::serves_this_thread();
  void* block = apart ? tenure::own_heap::allocate(bytes) : std::malloc(bytes + !bytes);
  if (!block) throw std::bad_alloc();
  // The host's leak checker does not see references from that heap, and must not blame the host for our blocks.
  if (__lsan_ignore_object && !apart) __lsan_ignore_object(block);
  return block;
}

// std::pmr asks this way for every block.
void* operator new(size_t bytes, std::align_val_t alignment) {
  if (static_cast<size_t>(alignment) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__) return operator new(bytes);
  void* block = nullptr;
  if (posix_memalign(&block, static_cast<size_t>(alignment), bytes + !bytes) != 0) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept {
  if (!tenure::own_heap::free(block)) std::free(block);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t) noexcept { operator delete(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { operator delete(block); }
