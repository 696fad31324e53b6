#include "agent/sampling/wakers.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/modules.hpp"
#include "base/system.hpp"
#include "base/unwinder.hpp"
#include "hook/barrier.hpp"
#include "hook/imports.hpp"
#include "runtimes/authors.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {
namespace {

using runtimes::Author;

constexpr uint64_t kWorthFollowing = 4;
// After that, what a worker does is taken for its own business.
constexpr std::chrono::seconds kLongestErrand(10);

struct Library {
  std::atomic<const char*> module = nullptr;
  std::atomic<uint64_t> samples = 0;  // on its workers
  std::atomic<StackId> waker = StackId::kUnknown;
  std::atomic<Clock::time_point> woken{};
  bool is_followed = false;
};

constinit std::array<Library, 16> libraries;

Library* library_named(const char* module) {
  for (Library& library : libraries) {
    const char* none = nullptr;
    if (library.module == module || library.module.compare_exchange_strong(none, module)) return &library;
  }
  return nullptr;
}

// The one that has the thread's outermost loop. Null for the main thread, and for one of a runtime.
[[gnu::noinline]] Library* find_employer() {
  constexpr int kDeepest = 256;
  const char* outermost = nullptr;
  Unwinder unwinder(TENURE_THIS_FRAME);
  for (int depth = 0; depth < kDeepest && unwinder.step(); ++depth) {
    const char* module = module_name_at(reinterpret_cast<const void*>(unwinder.return_address() - 1));
    if (!module || !*module) return nullptr;
    const Author author = runtimes::author_of_module(module);
    if (author == Author::kRuntime || author == Author::kInterpreter) return nullptr;
    if (author == Author::kUser || author == Author::kLibrary) outermost = module;
  }
  return outermost ? library_named(outermost) : nullptr;
}

[[gnu::tls_model("initial-exec")]] constinit thread_local bool has_looked = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local Library* employer = nullptr;

void note_waker(const void* caller) {
  if (employer || hook::Unsampled::depth) return;
  hook::observe([&] {
    const char* module = module_name_at(caller);
    const auto library = std::ranges::find(libraries, module, [](const Library& one) { return one.module.load(); });
    if (!module || library == libraries.end()) return;
    StackTable& table = hook::recorder()->stacks();
    const std::optional<StackId> stack = table.crowded() ? std::nullopt : runtimes::managed_stack_in_malloc(table);
    if (!stack) return;
    library->waker = *stack;
    library->woken = Clock::now();
  });
}

int wake_one(pthread_cond_t* condition) noexcept {
  note_waker(__builtin_return_address(0));
  return pthread_cond_signal(condition);
}

int wake_all(pthread_cond_t* condition) noexcept {
  note_waker(__builtin_return_address(0));
  return pthread_cond_broadcast(condition);
}

long call_kernel(long number, long a, long b, long c, long d, long e, long f) noexcept {
  if (system::wakes_a_thread(number, b)) note_waker(__builtin_return_address(0));
  return system::call_through_hooks(number, a, b, c, d, e, f);
}

void follow(const char* module) {
  // A std::condition_variable is a pthread_cond_t and nothing more.
  const std::pair<const char*, void*> kHooks[] = {
      {"pthread_cond_signal", reinterpret_cast<void*>(wake_one)},
      {"pthread_cond_broadcast", reinterpret_cast<void*>(wake_all)},
      {"_ZNSt18condition_variable10notify_oneEv", reinterpret_cast<void*>(wake_one)},
      {"_ZNSt18condition_variable10notify_allEv", reinterpret_cast<void*>(wake_all)},
      {"syscall", reinterpret_cast<void*>(call_kernel)}};
  try {
    for (const auto& [symbol, function] : kHooks) {
      for (const hook::CallSlot& slot : hook::call_slots(symbol)) {
        if (!slot.definition && module_name_at(slot.address) == module) hook::redirect(slot, function);
      }
    }
  } catch (const hook::RedirectError&) {
    // Its workers' memory then has no line.
  }
}

class Wakers final : public record::Source {
 public:
  void prepare() override {
    for (Library& library : libraries) {
      if (library.is_followed || library.samples < kWorthFollowing || !runtimes::has_given_a_stack()) continue;
      library.is_followed = true;
      follow(library.module);
    }
  }
  void contribute(record::Snapshot&) override {}
  void before_fork() override {}
  void after_fork(bool) override {}
};

}  // namespace

void start_following_wakers() { hook::source<Wakers>(); }

std::optional<StackId> waker_of_this_thread(StackTable& table) {
  if (!runtimes::has_given_a_stack()) return std::nullopt;
  if (!std::exchange(has_looked, true)) employer = find_employer();
  if (!employer) return std::nullopt;
  ++employer->samples;
  const StackId waker = employer->waker;
  if (waker == StackId::kUnknown || Clock::now() - employer->woken.load() > kLongestErrand) return std::nullopt;
  const Language language = table.frame(table.frames_of(waker).front()).language;
  return table.join(table.add(std::array{Frame{language, kHandOver}}), 1, waker);
}

}  // namespace tenure::agent
