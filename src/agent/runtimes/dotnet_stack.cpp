// Only managed code can map an address to a C# line. StartupHook.cs hands the agent a callback that does.
#include <pthread.h>

#include <atomic>

#include "agent/runtimes/runtimes.hpp"
#include "engines/watcher.hpp"

namespace tenure::agent {
namespace {

// Calls tenure_private_dotnet_frame for each frame, innermost first.
using Walker = void (*)(std::vector<Frame>* frames);

constinit std::atomic<Walker> walker = nullptr;
// An engine's own worker never has managed frames, and asking again would only cost time.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_native_thread = false;

std::optional<StackId> capture(StackTable& table) {
  const Walker walk = walker.load(std::memory_order_acquire);
  if (!walk || is_native_thread) return std::nullopt;
  std::vector<Frame> frames;
  walk(&frames);
  is_native_thread = frames.empty();
  return frames.empty() ? std::nullopt : std::optional(table.add(frames));
}

void discover(const std::vector<std::string>& libraries) {
  if (walker || !has_library(libraries, "libcoreclr")) return;
  engines::notice(
      "tenure's .NET start-up hook did not run, so stacks show no C# lines. Either the program turns start-up hooks "
      "off, or tenure was built without a .NET SDK.");
}

}  // namespace

constinit const Runtime kDotnet{discover, capture, false};

// For StartupHook.cs alone. Null withdraws the callback, before the runtime shuts down.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_attach(Walker callback) {
  if (callback) pthread_atfork(nullptr, nullptr, [] { walker = nullptr; });
  walker = callback;
}

extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_frame(std::vector<Frame>* frames,
                                                                           const char* function, const char* file,
                                                                           uint32_t line) {
  engines::observe([&] { frames->push_back({Language::kCSharp, function, file, line}); });
}

}  // namespace tenure::agent
