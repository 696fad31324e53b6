#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "pool/engines.hpp"

namespace tenure::bench {

// The allocator under test, which run.py has preloaded. Each is called through a pointer, for 64-byte alignment.
class Subject {
 public:
  explicit Subject(const std::string& name) {
    if (name == "tenure") {
      plain_ = preloaded<void*(size_t)>("tenure_malloc");
      free_ = preloaded<void(void*)>("tenure_free");
      trim = preloaded<void()>("tenure_trim");
    } else if (name == "torch") {
      const TorchCalls calls = pool_torch();
      plain_ = calls.allocate;
      free_ = calls.free;
      trim = preloaded<void()>("tenure_trim");
    } else if (name == "onnx") {
      onnx_ = pool_onnxruntime();
      trim = preloaded<void()>("tenure_trim");
    } else if (name == "mimalloc") {
      size_first_ = preloaded<void*(size_t, size_t)>("mi_malloc_aligned");
      free_ = preloaded<void(void*)>("mi_free");
      trim = [collect = preloaded<void(bool)>("mi_collect")] { collect(true); };
    } else {
      alignment_first_ = preloaded<void*(size_t, size_t)>("memalign");
      free_ = preloaded<void(void*)>("free");
      trim = trim_of(name);
    }
  }

  char* allocate(size_t bytes) const {
    void* block = plain_             ? plain_(bytes)
                  : alignment_first_ ? alignment_first_(64, bytes)
                  : size_first_      ? size_first_(bytes, 64)
                                     : onnx_.allocate(onnx_.allocator, bytes);
    if (!block) [[unlikely]]
      throw InputError("the allocator refused " + format_size(bytes));
    return static_cast<char*>(block);
  }

  void free(void* block) const { free_ ? free_(block) : onnx_.free(onnx_.allocator, block); }

  std::function<void()> trim;

 private:
  static std::function<void()> trim_of(const std::string& name) {
    if (name == "tcmalloc") return preloaded<void()>("MallocExtension_ReleaseFreeMemory");
    if (name == "glibc") return [malloc_trim = preloaded<int(size_t)>("malloc_trim")] { malloc_trim(0); };
    return [control = preloaded<int(const char*, void*, size_t*, void*, size_t)>("mallctl")] {
      control("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
      control("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // every arena
    };
  }

  void* (*plain_)(size_t) = nullptr;
  void* (*size_first_)(size_t, size_t) = nullptr;
  void* (*alignment_first_)(size_t, size_t) = nullptr;
  void (*free_)(void*) = nullptr;
  OnnxRuntimeCalls onnx_{};
};

// Nanoseconds for each allocation and free of 64 B to 4 KiB. `pattern` is one-thread, two-threads or handed-over.
double time_small_blocks(const Subject& subject, const std::string& pattern);
// The same for blocks of 64 KiB, on one-thread or two-threads.
double time_large_blocks(const Subject& subject, const std::string& pattern);

}  // namespace tenure::bench
