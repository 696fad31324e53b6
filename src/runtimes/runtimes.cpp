#include "runtimes/runtimes.hpp"

#include <dlfcn.h>

#include "base/modules.hpp"
#include "base/native_stack.hpp"
#include "hook/barrier.hpp"
#include "hook/imports.hpp"
#include "hook/symbols.hpp"
#include "runtimes/list.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes {

#define TENURE_DECLARE(runtime)  \
  namespace runtime {            \
  extern const Runtime kRuntime; \
  }
TENURE_RUNTIMES(TENURE_DECLARE)

#define TENURE_ADDRESS(runtime) &runtime::kRuntime,
constexpr const Runtime* kRuntimes[] = {TENURE_RUNTIMES(TENURE_ADDRESS)};

static constinit std::atomic<bool> gave_a_stack = false;

void discover() noexcept {
  hook::observe([] {
    static constinit std::atomic<uint64_t> searched_at = 0;
    const uint64_t loads = hook::load_count();
    if (searched_at == loads) return;
    const std::vector<std::string> libraries = loaded_libraries();
    for (const Runtime* runtime : kRuntimes) runtime->discover(libraries);
    dlerror();
    searched_at = loads;
  });
}

void join(const std::string& folder) {
  const std::vector<std::string> libraries = loaded_libraries();
  for (const Runtime* runtime : kRuntimes) {
    if (runtime->join) runtime->join(libraries, folder);
  }
}

std::vector<proc::Range> earlier_heaps() {
  std::vector<proc::Range> heaps;
  for (const Runtime* runtime : kRuntimes) {
    if (const auto heap = runtime->heap_range ? runtime->heap_range() : std::nullopt) heaps.push_back(*heap);
  }
  return heaps;
}

StackId here() {
  StackTable& table = hook::recorder()->stacks();
  for (const Runtime* runtime : kRuntimes) {
    if (const std::optional<StackId> stack = runtime->capture(table)) return *stack;
  }
  return capture_native_stack(table, hook::unload_generation());
}

std::optional<StackId> managed_stack_in_malloc(StackTable& table) {
  for (const Runtime* runtime : kRuntimes) {
    const std::optional<StackId> stack = runtime->capture_in_malloc ? runtime->capture_in_malloc(table) : std::nullopt;
    if (!stack) continue;
    if (!has_given_a_stack()) gave_a_stack = true;
    return stack;
  }
  return std::nullopt;
}

bool has_given_a_stack() { return gave_a_stack.load(std::memory_order_relaxed); }

const hook::Entry* entry_where(bool (*matches)(const char* left, const char* right), const char* symbol) {
  for (const Runtime* runtime : kRuntimes) {
    for (const hook::Entry& entry : runtime->entries ? runtime->entries() : std::span<const hook::Entry>()) {
      if (matches(entry.symbol, symbol)) return &entry;
    }
  }
  return nullptr;
}

std::vector<const HeapWalker*> heap_walkers() {
  std::vector<const HeapWalker*> walkers;
  for (const Runtime* runtime : kRuntimes) {
    if (runtime->walker.is_present()) walkers.push_back(&runtime->walker);
  }
  return walkers;
}

void collect_garbage() {
  for (const Runtime* runtime : kRuntimes) runtime->collect();
}

}  // namespace tenure::runtimes
