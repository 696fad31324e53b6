// CoreCLR keeps a thread-local pointer to a `Thread`. That has a flag, set while the collector must wait for the
// thread, and right after it a pointer to the newest transition frame. A P/Invoke's frame lies on the caller's stack,
// and holds a return address for as long as the call lasts.
#include "runtimes/dotnet/threads.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/modules.hpp"
#include "base/system.hpp"

namespace tenure::runtimes::dotnet {

// As the ELF ABI has it.
struct ThreadLocal {
  uintptr_t module;
  uintptr_t offset;
};
extern "C" void* __tls_get_addr(ThreadLocal* variable);  // NOLINT(bugprone-reserved-identifier)

namespace {

constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kLargestCaller = size_t{1} << 20;
constexpr size_t kWordsInFrame = 8;

struct Layout {
  ThreadLocal thread{};
  const char* module = nullptr;
  size_t flag = 0;            // in the thread
  size_t return_address = 0;  // in the frame
};

constinit Layout layout;
constinit std::array<uint32_t, 8> while_cooperative{};

template <class Value>
std::optional<Value> load(uintptr_t address) {
  const auto* value = reinterpret_cast<const Value*>(address);
  return address % sizeof(Value) == 0 && system::is_readable(value) ? std::optional(*value) : std::nullopt;
}

bool find_thread_variable(const void* thread) {
  for_each_module([&](const dl_phdr_info& module) {
    const std::string_view name = module.dlpi_name;
    if (!module.dlpi_tls_data || !(name.empty() || name.ends_with("/libcoreclr.so"))) return false;
    for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type != PT_TLS) continue;
      const std::span words(static_cast<const void* const*>(module.dlpi_tls_data), segment.p_memsz / kWord);
      const auto found = std::ranges::find(words, thread);
      if (found == words.end()) continue;
      layout.thread = {module.dlpi_tls_modid, static_cast<size_t>(found - words.begin()) * kWord};
      layout.module = module_name_at(module.dlpi_phdr);
    }
    return layout.module != nullptr;
  });
  return layout.module != nullptr;
}

}  // namespace

void note_cooperative_thread(const void* thread) {
  std::memcpy(while_cooperative.data(), thread, sizeof while_cooperative);
}

bool learn_thread_layout(const void* thread, CallSite site) {
  if (!find_thread_variable(thread)) return false;
  int flags = 0;
  for (size_t at = 0; at < while_cooperative.size(); ++at) {
    if (while_cooperative[at] != 1 || static_cast<const uint32_t*>(thread)[at] != 0) continue;
    layout.flag = at * sizeof(uint32_t);
    ++flags;
  }
  if (flags != 1) return false;
  for (size_t at = 0; at < kWordsInFrame; ++at) {
    layout.return_address = at * kWord;
    if (is_in_ordinary_call(site)) return true;
  }
  return false;
}

bool is_in_runtime(uintptr_t address) {
  return module_name_at(reinterpret_cast<const void*>(address)) == layout.module;
}

bool is_in_ordinary_call(CallSite site) {
  // Code that was compiled ahead of time notes the address before it sets up the arguments.
  constexpr uintptr_t kLongestSetUp = 256;
  const uintptr_t thread = *static_cast<const uintptr_t*>(__tls_get_addr(&layout.thread));
  if (!thread || load<uint32_t>(thread + layout.flag) != 0u) return false;
  const uintptr_t frame = load<uintptr_t>(thread + layout.flag + sizeof(uint32_t)).value_or(0);
  if (frame - site.slot > kLargestCaller) return false;
  return site.return_address - load<uintptr_t>(frame + layout.return_address).value_or(0) <= kLongestSetUp;
}

}  // namespace tenure::runtimes::dotnet
