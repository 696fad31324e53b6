#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace tenure::bench {

// The allocator under test, which run.py has preloaded. Each is called through a pointer, for 64-byte alignment.
class Subject {
 public:
  explicit Subject(const std::string& name) {
    if (name == "tenure") {
      plain_ = find<void*(size_t)>("tenure_malloc");
      free = find<void(void*)>("tenure_free");
      trim = find<void()>("tenure_trim");
    } else if (name == "mimalloc") {
      size_first_ = find<void*(size_t, size_t)>("mi_malloc_aligned");
      free = find<void(void*)>("mi_free");
      trim = [collect = find<void(bool)>("mi_collect")] { collect(true); };
    } else {
      alignment_first_ = find<void*(size_t, size_t)>("memalign");
      free = find<void(void*)>("free");
      trim = trim_of(name);
    }
  }

  char* allocate(size_t bytes) const {
    void* block = plain_ ? plain_(bytes) : size_first_ ? size_first_(bytes, 64) : alignment_first_(64, bytes);
    if (!block) [[unlikely]]
      throw InputError("the allocator refused " + format_size(bytes));
    return static_cast<char*>(block);
  }

  void (*free)(void*) = nullptr;
  std::function<void()> trim;

 private:
  template <class Function>
  static Function* find(const char* symbol) {
    if (void* found = dlsym(RTLD_DEFAULT, symbol)) return reinterpret_cast<Function*>(found);
    throw InputError(std::string("no library with ") + symbol + " is preloaded");
  }

  static std::function<void()> trim_of(const std::string& name) {
    if (name == "tcmalloc") return find<void()>("MallocExtension_ReleaseFreeMemory");
    if (name == "glibc") return [malloc_trim = find<int(size_t)>("malloc_trim")] { malloc_trim(0); };
    return [control = find<int(const char*, void*, size_t*, void*, size_t)>("mallctl")] {
      control("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
      control("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // every arena
    };
  }

  void* (*plain_)(size_t) = nullptr;
  void* (*size_first_)(size_t, size_t) = nullptr;
  void* (*alignment_first_)(size_t, size_t) = nullptr;
};

// Nanoseconds for each allocation and free of 64 B to 4 KiB. `pattern` is one-thread, two-threads or handed-over.
double time_small_blocks(const Subject& subject, const std::string& pattern);

}  // namespace tenure::bench
