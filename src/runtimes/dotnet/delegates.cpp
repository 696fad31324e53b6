#include "runtimes/dotnet/delegates.hpp"

#include <unistd.h>

#include <atomic>

namespace tenure::runtimes::dotnet {
namespace {

using Replacement = std::function<void*(void*)>;
using Replacer = void (*)(const char* assembly, const char* type, const Replacement* replacement);

constinit std::atomic<Replacer> replacer = nullptr;
// The runtime's threads are gone in a forked child.
constinit std::atomic<pid_t> process = 0;

}  // namespace

void replace_delegates(const char* assembly, const char* type, const Replacement& replacement) {
  if (const Replacer callback = replacer; callback && process == getpid()) callback(assembly, type, &replacement);
}

// These two are for StartupHook.cs alone.
extern "C" [[gnu::visibility("default")]] void tenure_private_dotnet_replacer(Replacer callback) {
  process = getpid();
  replacer = callback;
}

extern "C" [[gnu::visibility("default")]] void* tenure_private_dotnet_replacement(const Replacement* replacement,
                                                                                  void* function) {
  return (*replacement)(function);
}

}  // namespace tenure::runtimes::dotnet
