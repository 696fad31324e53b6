#include "runtimes/dotnet/late.hpp"

#include <fcntl.h>
#include <algorithm>

#include "base/glibc_heap.hpp"
#include "base/modules.hpp"
#include "base/units.hpp"
#include "hook/symbols.hpp"
#include "runtimes/dotnet/diagnostics.hpp"
#include "runtimes/dotnet/protocol.hpp"

namespace tenure::runtimes::dotnet {

namespace {

// Before .NET 8 the socket cannot run code, but the host lets a native library load a component.
void load_as_component(const std::string& assembly, const std::string& folder) {
  constexpr std::string_view kAnyRuntime =
      R"({"runtimeOptions":{"rollForward":"LatestMajor","framework":{"name":"Microsoft.NETCore.App","version":"6.0.0"}}})";
  constexpr int kLoadAndGetFunction = 5;
  using Entry = int(void* arguments, int32_t size);
  using Load = int(const char* path, const char* type, const char* method, const char*, void*, Entry** entry);
  using Writer = void(const char* message);
  const auto set_error_writer = hook::function_anywhere<Writer*(Writer*)>("hostfxr_set_error_writer");
  const auto initialize =
      hook::function_anywhere<int(const char*, void*, void**)>("hostfxr_initialize_for_runtime_config");
  const auto get_delegate = hook::function_anywhere<int(void*, int, Load**)>("hostfxr_get_runtime_delegate");
  const auto close_context = hook::function_anywhere<int(void*)>("hostfxr_close");
  const std::string settings = folder + "/hook.runtimeconfig.json";
  const Descriptor file(open(settings.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!set_error_writer || !initialize || !get_delegate || !close_context || !file ||
      !write_all(file.get(), kAnyRuntime))
    return;
  // For this thread alone, which would otherwise write to the program's standard error.
  set_error_writer([](const char*) {});
  void* context = nullptr;
  Load* load = nullptr;
  Entry* entry = nullptr;
  if (initialize(settings.c_str(), nullptr, &context) < 0) return;
  if (get_delegate(context, kLoadAndGetFunction, &load) == 0 &&
      load(assembly.c_str(), "StartupHook, tenure-startup-hook", "Enter", nullptr, nullptr, &entry) == 0)
    entry(nullptr, 0);
  close_context(context);
}

}  // namespace

void run_startup_hook(const std::string& folder) {
  const std::string agent = module_at(&kOwnProfiler).value_or(Module{}).path();
  const std::string assembly = agent.substr(0, agent.rfind('/')) + "/tenure-startup-hook.dll";
  if (access(assembly.c_str(), R_OK) != 0) return;
  if (apply_startup_hook(connect_to_runtime().get(), assembly) == kUnknownCommand) load_as_component(assembly, folder);
}

// The collector takes regions from the low end, each at a multiple of a mebibyte, and what is left lies unused above.
std::optional<proc::Range> find_heap_range() {
  constexpr uint64_t kLeastUnused = 128 * kMiB;
  proc::Range largest_unused{};
  std::optional<proc::Range> heap;
  proc::Range run{};
  proc::for_each_mapping(proc::maps(), [&](const proc::Mapping& one) {
    const bool is_unused = one.rights == "---p";
    const bool is_region = one.rights == "rw-p" && one.begin % kMiB == 0 && !glibc_heap::starts_at(one.begin);
    if (one.has_file || !(is_unused || is_region)) return;
    const bool goes_on = one.begin == run.end;
    if (!goes_on && is_unused) return;
    run = {goes_on ? run.begin : one.begin, one.end};
    if (!is_unused || one.end - one.begin < std::max(kLeastUnused, largest_unused.end - largest_unused.begin)) return;
    largest_unused = one;
    heap = run;
  });
  return heap;
}

}  // namespace tenure::runtimes::dotnet
