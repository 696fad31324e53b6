// Only managed code can tell which C# method an address is in. StartupHook.cs hands the agent a callback that does.
#include <pthread.h>

#include <atomic>

#include "base/modules.hpp"
#include "base/unwinder.hpp"
#include "hook/barrier.hpp"
#include "runtimes/dotnet/heap_walk.hpp"
#include "runtimes/dotnet/known_stacks.hpp"
#include "runtimes/dotnet/late.hpp"
#include "runtimes/dotnet/places.hpp"
#include "runtimes/dotnet/safe_entry.hpp"
#include "runtimes/runtime.hpp"
#include "runtimes/walk_thread.hpp"

namespace tenure::runtimes::dotnet {
namespace {

constexpr int kOldestVersion = 6;
constexpr int kNewestVersion = 10;

struct Walk {
  std::vector<Frame> frames;
  uint64_t calls = 0;
};

// Calls tenure_private_dotnet_frame for each frame, innermost first.
using Walker = void (*)(Walk* walk);

constinit std::atomic<Walker> walker = nullptr;
constinit std::atomic<void (*)()> collector = nullptr;
constinit std::atomic<uint64_t> survivors = 0;
constinit std::atomic<Places*> places = nullptr;
constinit std::atomic<Clock::time_point> found_at{};
// Null until it is known how to tell when malloc may call the walker.
constinit std::atomic<KnownStacks*> known_stacks = nullptr;
// An engine's own worker never has managed frames, and asking again would only cost time.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_native_thread = false;

bool lacks_hook() { return !places && found_at.load() != Clock::time_point{}; }

// For when the program's own code must have begun. The runtime is loaded well before it runs the hook.
void note_if_hook_is_missing() {
  if (!lacks_hook()) return;
  hook::notice(
      "tenure's .NET start-up hook did not run, so stacks show no C# lines. Either the program turns start-up hooks "
      "off, or tenure was built without a .NET SDK.");
}

std::optional<Walked> walk_with(Walker callback, StackTable& table) {
  Walk walk;
  callback(&walk);
  if (walk.frames.empty()) return std::nullopt;
  leave_out_repeats(walk.frames);
  return Walked{places.load()->add(table, walk.frames), walk.calls};
}

std::optional<StackId> capture(StackTable& table) {
  note_if_hook_is_missing();
  const Walker callback = walker.load(std::memory_order_acquire);
  if (!callback || is_native_thread) return std::nullopt;
  const std::optional<Walked> walked = walk_with(callback, table);
  is_native_thread = !walked;
  return walked ? std::optional(walked->id) : std::nullopt;
}

// What the walker itself allocates is not sampled, so this is never re-entered.
std::optional<StackId> capture_in_malloc(StackTable& table) {
  if (lacks_hook() && Clock::now() - found_at.load() > std::chrono::seconds(15)) note_if_hook_is_missing();
  const Walker callback = walker.load(std::memory_order_acquire);
  KnownStacks* known = known_stacks.load(std::memory_order_acquire);
  if (!callback || !known) return std::nullopt;
  const std::span<const uintptr_t> stack = stack_if_safe_to_enter();
  if (stack.empty()) return std::nullopt;
  if (const std::optional<StackId> id = known->find(stack)) return id;
  const std::optional<Walked> walked = walk_with(callback, table);
  if (!walked) return std::nullopt;
  known->remember(stack, *walked);
  return walked->id;
}

void discover(const std::vector<std::string>& libraries) {
  if (found_at.load() == Clock::time_point{} && has_library(libraries, "libcoreclr")) found_at = Clock::now();
}

void join(const std::vector<std::string>& libraries, const std::string& folder) {
  discover(libraries);
  if (lacks_hook()) run_startup_hook(folder);
  note_if_hook_is_missing();
}

std::optional<proc::Range> heap_range() {
  return has_library(loaded_libraries(), "libcoreclr") ? find_heap_range() : std::nullopt;
}

void collect() {
  if (const auto callback = collector.load()) callback();
}

// The runtime's threads are gone in a forked child, and entering it would wait for them.
void withdraw_callbacks() {
  walker = nullptr;
  collector = nullptr;
}

bool is_present() { return places != nullptr; }

void walk(holders::Search& search) {
  if (!walker || !is_on_kept_thread()) throw holders::GaveUp(".NET is shutting down, or this is a forked child.");
  if (!known_stacks) throw holders::GaveUp("This build of .NET is not a known one.");
  walk_heap(search);
}

void collect_heap(holders::Search& search) {
  if (!collector || !is_on_kept_thread()) throw holders::GaveUp(".NET is shutting down, or this is a forked child.");
  search.has_entered = true;
  const Clock::time_point began = Clock::now();
  collect();
  search.note_pause(Clock::now() - began);
}

uint64_t surviving_bytes() { return survivors; }

// The runtime closes its diagnostics socket before it tells the program that it is ending.
int shut_down(int (*original)(void*, unsigned, int*), void* host, unsigned domain, int* status) {
  hook::observe(note_if_hook_is_missing);
  before_ending();
  return original(host, domain, status);
}

}  // namespace

#define TENURE_DOTNET_ENTRIES(ENTRY) ENTRY(coreclr_shutdown_2, shut_down, 3)
TENURE_DEFINE_ENTRIES(TENURE_DOTNET_ENTRIES, -1)

extern constinit const Runtime kRuntime{
    discover, capture, capture_in_malloc, collect, {is_present, walk, 5, collect_heap, surviving_bytes},
    entries,  join,    heap_range};

// These are for StartupHook.cs alone. Null withdraws a callback, before the runtime shuts down.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_attach(Walker callback) {
  walker = nullptr;
  if (!callback) return;
  hook::observe([&] {
    pthread_atfork(nullptr, nullptr, withdraw_callbacks);
    places = new Places;
    walker = callback;
    keep_thread_for_walks();
  });
}

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_collector(void (*callback)()) {
  collector = callback;
}

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_survived(uint64_t bytes) { survivors = bytes; }

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_frame(Walk* walk, const char* function,
                                                                           const char* assembly, uint64_t version,
                                                                           uint32_t token, int32_t il_offset,
                                                                           uint32_t code_offset) {
  hook::observe([&] {
    walk->frames.push_back(places.load()->frame_at({function, assembly, version, token, il_offset}));
    walk->calls = mix(walk->calls, code_offset);
  });
}

// `thread` is the runtime's record of the calling thread, or null if the hook did not find it.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_cooperative(const void* thread) {
  if (thread) note_cooperative_thread(thread);
}

// Makes a first walk, so that no walk inside malloc has to load a library.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_preemptive(const void* thread, int version) {
  const Unwinder caller(TENURE_THIS_FRAME);
  hook::observe([&] {
    const Walker callback = walker;
    if (known_stacks) return;
    if (version < kOldestVersion || version > kNewestVersion || !thread || !callback ||
        !learn_thread_layout(thread, {caller.return_address(), caller.slot()})) {
      return hook::notice("tenure does not know this build of .NET " + std::to_string(version) +
                          ", so memory from malloc and mmap shows no C# lines. Engines' objects still do.");
    }
    prepare_safe_entry();
    Walk first;
    callback(&first);
    known_stacks = new KnownStacks;
  });
}

}  // namespace tenure::runtimes::dotnet
