#include "agent/sampling/allocator_figures.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "base/modules.hpp"

namespace tenure::agent {
namespace {

constinit bool is_glibc = false;
int (*jemalloc_control)(const char*, void*, size_t*, void*, size_t) = nullptr;
int (*tcmalloc_property)(const char*, size_t*) = nullptr;

size_t jemalloc_figure(const char* name) {
  size_t value = 0;
  size_t size = sizeof value;
  return jemalloc_control(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

size_t tcmalloc_figure(const char* name) {
  size_t value = 0;
  return tcmalloc_property(name, &value) ? value : 0;
}

AllocatorFigures of_total(uint64_t in_use, uint64_t total) { return {in_use, total - std::min(total, in_use)}; }

}  // namespace

void identify_allocator(const void* address) {
  const auto own = [&](const char* symbol) {
    void* found = dlsym(RTLD_DEFAULT, symbol);
    return found && module_name_at(found) == module_name_at(address) ? found : nullptr;
  };
  is_glibc = own("gnu_get_libc_version") != nullptr;
  jemalloc_control = reinterpret_cast<decltype(jemalloc_control)>(own("mallctl"));
  tcmalloc_property = reinterpret_cast<decltype(tcmalloc_property)>(own("MallocExtension_GetNumericProperty"));
  dlerror();
}

bool allocator_is_glibc() { return is_glibc; }

AllocatorFigures allocator_figures() {
  if (jemalloc_control) {
    uint64_t epoch = 1;  // writing it refreshes the figures
    jemalloc_control("epoch", nullptr, nullptr, &epoch, sizeof epoch);
    return of_total(jemalloc_figure("stats.allocated") + jemalloc_figure("stats.metadata"),
                    jemalloc_figure("stats.resident"));
  }
  if (tcmalloc_property) {
    return of_total(tcmalloc_figure("generic.current_allocated_bytes"), tcmalloc_figure("generic.heap_size"));
  }
  return {};
}

}  // namespace tenure::agent
