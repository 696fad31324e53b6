// Only managed code can map an address to a C# line. StartupHook.cs hands the agent a callback that does.
#include <pthread.h>

#include <atomic>

#include "hook/barrier.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes::dotnet {
namespace {

// Calls tenure_private_dotnet_frame for each frame, innermost first.
using Walker = void (*)(std::vector<Frame>* frames);

constinit std::atomic<Walker> walker = nullptr;
constinit std::atomic<void (*)()> collector = nullptr;
// An engine's own worker never has managed frames, and asking again would only cost time.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_native_thread = false;

std::optional<StackId> capture(StackTable& table) {
  const Walker walk = walker.load(std::memory_order_acquire);
  if (!walk || is_native_thread) return std::nullopt;
  std::vector<Frame> frames;
  walk(&frames);
  is_native_thread = frames.empty();
  leave_out_repeats(frames);
  return frames.empty() ? std::nullopt : std::optional(table.add(frames));
}

void discover(const std::vector<std::string>& libraries) {
  if (walker || !has_library(libraries, "libcoreclr")) return;
  hook::notice(
      "tenure's .NET start-up hook did not run, so stacks show no C# lines. Either the program turns start-up hooks "
      "off, or tenure was built without a .NET SDK.");
}

void collect() {
  if (const auto callback = collector.load()) callback();
}

// The runtime's threads are gone in a forked child, and entering it would wait for them.
void withdraw_callbacks() {
  walker = nullptr;
  collector = nullptr;
}

}  // namespace

extern constinit const Runtime kRuntime{discover, capture, nullptr, collect};

// These are for StartupHook.cs alone. Null withdraws a callback, before the runtime shuts down.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_attach(Walker callback) {
  if (callback) pthread_atfork(nullptr, nullptr, withdraw_callbacks);
  walker = callback;
}

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_collector(void (*callback)()) {
  collector = callback;
}

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_frame(std::vector<Frame>* frames,
                                                                           const char* function, const char* file,
                                                                           uint32_t line, const char* source) {
  hook::observe([&] {
    frames->push_back(
        {.language = Language::kCSharp, .function = function, .file = file, .line = line, .source = source});
  });
}

}  // namespace tenure::runtimes::dotnet
