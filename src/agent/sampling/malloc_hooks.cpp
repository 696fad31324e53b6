// The malloc family. An allocation that is not picked costs a subtraction, and its free one look into a filter.
#include "agent/sampling/malloc_hooks.hpp"

#include <malloc.h>

#include <atomic>
#include <cmath>
#include <utility>

#include "agent/sampling/metered_calls.hpp"
#include "agent/sampling/refusals.hpp"
#include "agent/sampling/sampler.hpp"
#include "base/modules.hpp"
#include "base/system.hpp"
#include "hook/barrier.hpp"
#include "hook/diverted_frees.hpp"
#include "hook/frees.hpp"
#include "hook/ledger.hpp"
#include "hook/next.hpp"
#include "hook/symbols.hpp"

namespace tenure::agent {
namespace {

using hook::followed_blocks;
using hook::Ledger;
using hook::Unsampled;

void resolve_all();

// Before glibc 2.34, a thread's first dlsym calls calloc. It does without if that fails.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_resolving = false;

// The next definition of a function. The first call of any of them, which may precede every constructor, finds all.
template <const char* kSymbol, class Signature>
struct Next;

template <const char* kSymbol, class Result, class... Arguments>
struct Next<kSymbol, Result(Arguments...)> {
  // Without noexcept the hooks could not end in a jump.
  using Function = Result (*)(Arguments...) noexcept;

  static Result call(Arguments... arguments) noexcept { return function.load(std::memory_order_relaxed)(arguments...); }
  static void resolve() { function = plain = reinterpret_cast<Function>(hook::find_next(kSymbol)); }
  static void meter(bool on) { function = on ? metered : plain.load(); }

  static Result first_call(Arguments... arguments) noexcept {
    if (is_resolving) return Result();
    is_resolving = true;
    resolve_all();
    is_resolving = false;
    return call(arguments...);
  }

  static Result metered(Arguments... arguments) noexcept {
    const Function next = plain.load(std::memory_order_relaxed);
    return hook::Meter::is_running() ? call_metered(next, arguments...) : next(arguments...);
  }

  static inline constinit std::atomic<Function> function = first_call;
  static inline constinit std::atomic<Function> plain = first_call;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TENURE_NEXT(name, signature) \
  constexpr char k_##name[] = #name; \
  using next_##name = Next<k_##name, signature>
TENURE_NEXT(malloc, void*(size_t));
TENURE_NEXT(calloc, void*(size_t, size_t));
TENURE_NEXT(realloc, void*(void*, size_t));
TENURE_NEXT(free, void(void*));
TENURE_NEXT(memalign, void*(size_t, size_t));
TENURE_NEXT(aligned_alloc, void*(size_t, size_t));
TENURE_NEXT(posix_memalign, int(void**, size_t, size_t));
TENURE_NEXT(valloc, void*(size_t));
TENURE_NEXT(pvalloc, void*(size_t));

// dlsym frees the last error's text, so `free` must be known before there can be one.
void resolve_all() {
  next_free::resolve();
  next_malloc::resolve();
  next_calloc::resolve();
  next_realloc::resolve();
  next_memalign::resolve();
  next_aligned_alloc::resolve();
  next_posix_memalign::resolve();
  next_valloc::resolve();
  next_pvalloc::resolve();
}

template <class... Functions>
void meter(bool on) {
  (Functions::meter(on), ...);
}

// Only the allocator's own function can tell the size of its blocks.
void offer_metering() {
  void* size_of = hook::find_next("malloc_usable_size");
  if (!size_of || module_name_at(size_of) != module_name_at(allocator_address())) return;
  usable_size = reinterpret_cast<UsableSize>(size_of);
  hook::Meter::connect(meter<next_free, next_malloc, next_calloc, next_realloc, next_memalign, next_aligned_alloc,
                             next_posix_memalign, next_valloc, next_pvalloc>);
}

[[gnu::tls_model("initial-exec")]] constinit thread_local Countdown malloc_countdown;
// The ledger frees its own nodes while it holds a lock.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool in_ledger = false;

constinit void** ledger_word = nullptr;

template <class Work>
void with_ledger(Work work) {
  auto* ledger = ledger_word ? static_cast<Ledger*>(*ledger_word) : nullptr;
  if (!ledger || in_ledger) return;
  in_ledger = true;
  hook::observe([&] { work(*ledger); });
  in_ledger = false;
}

[[gnu::noinline]] void* picked(void* block, size_t bytes, const void* caller) noexcept {
  const int host_errno = errno;
  const double weight = malloc_countdown.restart(bytes);
  errno = host_errno;
  if (!block && host_errno == ENOMEM && ledger_word) note_refusal(record::kMallocBlock, bytes, caller);
  const Author author = block && weight > 0 && !Unsampled::depth && ledger_word ? author_at(caller) : Author::kTenure;
  if (author == Author::kTenure) return block;
  hook::Object object{&record::kMallocBlock, StackId::kUnknown,
                      static_cast<uint64_t>(weight * static_cast<double>(bytes)), "host", record::Accuracy::kSampled};
  with_ledger([&](Ledger& ledger) {
    const SampledStack stack = sampled_stack(caller, author);
    object.stack = stack.id;
    object.is_work = !stack.is_runtimes_own;
    if (ledger.add(block, object, static_cast<uint32_t>(std::lround(weight)))) hook::follow_free(block, +1);
    wake_for_sample(object.bytes, author);
  });
  return block;
}

[[gnu::noinline]] void forget(const void* block) {
  if (!followed_blocks.likely_holds(block)) return;
  with_ledger([&](Ledger& ledger) {
    if (ledger.remove(block)) hook::follow_free(block, -1);
  });
}

// Kept apart, so that the usual path needs no stack frame and ends in a jump.
template <class Allocator, class... Arguments>
[[gnu::noinline]] void* allocate_picked(Arguments... arguments, size_t bytes, const void* caller) noexcept {
  return picked(Allocator::call(arguments...), bytes, caller);
}

template <class Allocator, class... Arguments>
[[gnu::always_inline]] inline void* allocate(size_t bytes, Arguments... arguments) {
  if (!malloc_countdown.passes(bytes)) [[likely]]
    return Allocator::call(arguments...);
  return allocate_picked<Allocator, Arguments...>(arguments..., bytes, __builtin_return_address(0));
}

[[gnu::noinline]] void free_picked(void* block) noexcept {
  forget(block);
  if (!hook::release_if_diverted(block) && !hook::keeps_block(block)) next_free::call(block);
}

// A forked child starts an empty ledger: what it inherited is not its own growth, and the old one may be locked.
class SampledBlocks final : public record::Source {
 public:
  SampledBlocks() {
    hook::start_following_frees();
    ledger_word = system::allocate_fork_cleared_page(ledger_);
  }

  // From now on nothing that the recorder's thread allocates is sampled.
  void prepare() override { Unsampled::depth |= 1; }

  void contribute(record::Snapshot& snapshot) override {
    with_ledger([&](Ledger& ledger) { ledger.contribute(snapshot); });
  }

  void forget() override {
    const Unsampled own_work;
    if (ledger_) ledger_->clear([](const void* block) { hook::follow_free(block, -1); });
  }

  // The table of stacks is locked next, and other fork handlers may allocate.
  void before_fork() override { ++Unsampled::depth; }

  void after_fork(bool in_child) override {
    if (in_child) *ledger_word = ledger_ = hook::make_or_null<Ledger>(record::Accuracy::kSampled);
    --Unsampled::depth;
  }

 private:
  Ledger* ledger_ = new Ledger(record::Accuracy::kSampled);
};

}  // namespace

void start_sampling_malloc() {
  resolve_all();
  hook::source<SampledBlocks>();
  offer_metering();
}

void* sampled_new(size_t bytes) {
  static constinit hook::Next<void*(size_t)> own_new("_Znwm");
  void* block = allocate<next_malloc>(bytes, bytes);
  return block ? block : own_new.get()(bytes);
}

void forget_sampled_block(const void* block) {
  if (followed_blocks.may_hold(block)) forget(block);
}

void list_sampled_blocks(const hook::Census& census) {
  with_ledger([&](Ledger& ledger) { ledger.list(census); });
}

const void* allocator_address() { return hook::find_next("malloc"); }

}  // namespace tenure::agent

using namespace tenure::agent;
using tenure::hook::followed_blocks;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t bytes) noexcept { return allocate<next_malloc>(bytes, bytes); }
void* calloc(size_t count, size_t size) noexcept { return allocate<next_calloc>(count * size, count, size); }
void* memalign(size_t alignment, size_t bytes) noexcept { return allocate<next_memalign>(bytes, alignment, bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return allocate<next_aligned_alloc>(bytes, alignment, bytes);
}
void* valloc(size_t bytes) noexcept { return allocate<next_valloc>(bytes, bytes); }
void* pvalloc(size_t bytes) noexcept { return allocate<next_pvalloc>(bytes, bytes); }

// As a free and a new block, which keeps the estimate unbiased. glibc's reallocarray calls this.
void* realloc(void* block, size_t bytes) noexcept {
  forget_sampled_block(block);
  return allocate<next_realloc>(bytes, block, bytes);
}

int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  if (!malloc_countdown.passes(bytes)) return next_posix_memalign::call(block, alignment, bytes);
  const int error = next_posix_memalign::call(block, alignment, bytes);
  if (error == ENOMEM && errno != ENOMEM && ledger_word)
    note_refusal(tenure::record::kMallocBlock, bytes, __builtin_return_address(0));
  picked(error ? nullptr : *block, bytes, __builtin_return_address(0));
  return error;
}

void free(void* block) noexcept {
  if (followed_blocks.may_hold(block)) [[unlikely]]
    return free_picked(block);
  next_free::call(block);
}
}
#pragma GCC visibility pop
