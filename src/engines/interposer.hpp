// Stands in for one function of an engine, both for callers that are linked to it and for those that look it up.
#pragma once

#include <array>
#include <atomic>
#include <type_traits>

#include "engines/watcher.hpp"

namespace tenure::engines {

// Which definition of a symbol each calling module means. A process may hold several builds of an engine.
class Originals {
 public:
  explicit constexpr Originals(const char* symbol) : symbol_(symbol) {}

  // Null if there is none. It takes no lock once it has seen the caller's module.
  void* for_caller(const void* caller);

  // Makes `original` what `handed` returns. False if that is taken by another library that is still loaded.
  bool hand_over(void* original);
  void* handed() const { return handed_.load(std::memory_order_relaxed); }

 private:
  struct Known {
    std::atomic<uint64_t> key = 0;  // of the module, the unload generation and `original`; a torn pair fails it
    std::atomic<void*> original = nullptr;
  };

  const char* symbol_;
  std::array<Known, 4> known_{};
  std::atomic<unsigned> next_ = 0;
  std::atomic<void*> handed_ = nullptr;
};

// `kHook` takes the original function, then its arguments.
template <const char* kSymbol, auto kHook>
class Interposer;

template <const char* kSymbol, class Result, class... Arguments,
          Result (*kHook)(Result (*)(Arguments...), Arguments...)>
class Interposer<kSymbol, kHook> {
 public:
  static Result exported(const void* caller, Arguments... arguments) {
    void* original = originals.for_caller(caller);
    if (original) return kHook(reinterpret_cast<Result (*)(Arguments...)>(original), arguments...);
    // Only a weak reference gets here without an engine. Of the hooked calls, CUDA's alone return a number.
    constexpr unsigned kCudaNotInitialized = 3;
    if constexpr (std::is_same_v<Result, unsigned>) return kCudaNotInitialized;
    return Result();
  }

  static void* wrap(void* original) {
    return watching() && originals.hand_over(original) ? reinterpret_cast<void*>(looked_up) : original;
  }

  static constexpr Entry kEntry{kSymbol, wrap};

 private:
  static Result looked_up(Arguments... arguments) {
    return kHook(reinterpret_cast<Result (*)(Arguments...)>(originals.handed()), arguments...);
  }

  static inline constinit Originals originals{kSymbol};
};

}  // namespace tenure::engines

// For lists of HOOK(symbol, hook, Result, (parameters), arguments...): one exports them, the other makes entries.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENURE_EXPORT_HOOK(symbol, hook, Result, parameters, ...)                            \
  constexpr char k_##symbol[] = #symbol;                                                     \
  extern "C" [[gnu::visibility("default")]] Result symbol parameters {                       \
    return Interposer<k_##symbol, hook>::exported(__builtin_return_address(0), __VA_ARGS__); \
  }
#define TENURE_HOOK_ENTRY(symbol, hook, ...) Interposer<k_##symbol, hook>::kEntry,
// NOLINTEND(bugprone-macro-parentheses)
