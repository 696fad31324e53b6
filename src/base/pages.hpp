// For large and brief tables. Their memory goes straight back to the system, and leaves no trace in the host's malloc.
#pragma once

#include <new>
#include <vector>

#include "base/system.hpp"

namespace tenure {

template <class T>
struct PageAllocator {
  using value_type = T;

  PageAllocator() = default;
  template <class Other>
  explicit PageAllocator(const PageAllocator<Other>&) {}

  T* allocate(size_t count) {
    void* pages = system::map_pages(count * sizeof(T));
    if (!pages) throw std::bad_alloc();
    return static_cast<T*>(pages);
  }
  void deallocate(T* pages, size_t count) { system::unmap_pages(pages, count * sizeof(T)); }
  bool operator==(const PageAllocator&) const = default;
};

template <class T>
using PageVector = std::vector<T, PageAllocator<T>>;

}  // namespace tenure
