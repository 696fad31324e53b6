// Stands in for one function of a library, both for callers that are linked to it and for those that look it up.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "base/cpu.hpp"
#include "hook/watch.hpp"

namespace tenure::hook {

// A function that the agent exports in a library's place.
struct Entry {
  const char* symbol;
  // What dlsym hands out instead of `original`.
  void* (*wrap)(void* original);
};

// A hook that takes this as its last parameter learns where it was called from.
struct Caller {
  const void* return_address;
};

// Which definition of a symbol each calling module means. A process may hold several builds of an engine.
class Originals {
 public:
  // A function pointer cannot say which build it is for, so each needs a function of its own.
  static constexpr size_t kMostHandedOut = 4;

  explicit constexpr Originals(const char* symbol) : symbol_(symbol) {}

  // Null if there is none. It takes no lock once it has seen the caller's module.
  void* for_caller(const void* caller);

  // The place at which `handed` returns `original` from now on. Nothing if libraries that are still loaded have all.
  std::optional<size_t> hand_over(void* original);
  void* handed(size_t place) const { return handed_[place].load(std::memory_order_relaxed); }

 private:
  struct Known {
    std::atomic<uint64_t> key = 0;  // of the module, the unload generation and `original`; a torn pair fails it
    std::atomic<void*> original = nullptr;
  };

  const char* symbol_;
  std::array<Known, 4> known_{};
  std::atomic<unsigned> next_ = 0;
  std::array<std::atomic<void*>, kMostHandedOut> handed_{};
};

template <class Argument>
const Argument& forwardable(const Argument& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it is passed on at once
}
// What follows the real struct may be the end of the stack.
cpu::ByValue forwardable(const cpu::ByValue& argument);

// `kHook` takes the original function, then its arguments. Where the library is absent, which only a weak reference
// can bring about, a call that returns a number gives `kAbsent`.
template <const char* kSymbol, auto kHook, int kAbsent>
class Interposer;

template <const char* kSymbol, class Returned, class... Arguments, class... Rest,
          Returned (*kHook)(Returned (*)(Arguments...), Rest...), int kAbsent>
class Interposer<kSymbol, kHook, kAbsent> {
 public:
  using Result = Returned;
  template <size_t kIndex>
  using Parameter = std::tuple_element_t<kIndex, std::tuple<Arguments...>>;

  static Result exported(Caller caller, const Arguments&... arguments) {
    if (void* original = originals.for_caller(caller.return_address)) return call(original, caller, arguments...);
    if constexpr (std::is_integral_v<Result>) return static_cast<Result>(kAbsent);
    return Result();
  }

  static void* wrap(void* original) {
    constexpr std::array kStandIns{looked_up<0>, looked_up<1>, looked_up<2>, looked_up<3>};
    static_assert(kStandIns.size() == Originals::kMostHandedOut);
    const std::optional<size_t> place = watching() ? originals.hand_over(original) : std::nullopt;
    return place ? reinterpret_cast<void*>(kStandIns[*place]) : original;
  }

 private:
  [[gnu::noinline]] static Result call(void* function, Caller caller, const Arguments&... arguments) {
    const auto original = reinterpret_cast<Result (*)(Arguments...)>(function);
    if constexpr (sizeof...(Rest) > sizeof...(Arguments)) {
      return kHook(original, forwardable(arguments)..., caller);
    } else {
      return kHook(original, forwardable(arguments)...);
    }
  }

  template <size_t kPlace>
  static Result looked_up(Arguments... arguments) {
    return call(originals.handed(kPlace), {__builtin_return_address(0)}, arguments...);
  }

  static inline constinit Originals originals{kSymbol};
};

}  // namespace tenure::hook

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENURE_EACH_0(EACH, symbol)
#define TENURE_EACH_1(EACH, symbol) EACH(symbol, 0)
#define TENURE_EACH_2(EACH, symbol) TENURE_EACH_1(EACH, symbol), EACH(symbol, 1)
#define TENURE_EACH_3(EACH, symbol) TENURE_EACH_2(EACH, symbol), EACH(symbol, 2)
#define TENURE_EACH_4(EACH, symbol) TENURE_EACH_3(EACH, symbol), EACH(symbol, 3)
#define TENURE_EACH_5(EACH, symbol) TENURE_EACH_4(EACH, symbol), EACH(symbol, 4)
#define TENURE_EACH_6(EACH, symbol) TENURE_EACH_5(EACH, symbol), EACH(symbol, 5)
#define TENURE_PARAMETER(symbol, index) For_##symbol::Parameter<index> argument_##index
#define TENURE_ARGUMENT(symbol, index) argument_##index
#define TENURE_AFTER_CALLER(...) {__builtin_return_address(0)} __VA_OPT__(, ) __VA_ARGS__

#define TENURE_EXPORT_ENTRY(symbol, function, parameters)                                                  \
  constexpr char k_##symbol[] = #symbol;                                                                   \
  using For_##symbol = ::tenure::hook::Interposer<k_##symbol, function, kAbsentResult>;                    \
  extern "C" [[gnu::visibility("default")]] For_##symbol::Result symbol(                                   \
      TENURE_EACH_##parameters(TENURE_PARAMETER, symbol)) {                                                \
    return For_##symbol::exported(TENURE_AFTER_CALLER(TENURE_EACH_##parameters(TENURE_ARGUMENT, symbol))); \
  }
#define TENURE_LIST_ENTRY(symbol, function, parameters) {k_##symbol, For_##symbol::wrap},

// Exports each ENTRY(symbol, hook, number of parameters) of `LIST`, and defines `entries()` to give them all.
#define TENURE_DEFINE_ENTRIES(LIST, absent_result)                                 \
  constexpr int kAbsentResult = absent_result;                                     \
  LIST(TENURE_EXPORT_ENTRY)                                                        \
  std::span<const ::tenure::hook::Entry> entries() {                               \
    static constexpr ::tenure::hook::Entry kEntries[] = {LIST(TENURE_LIST_ENTRY)}; \
    return kEntries;                                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)
