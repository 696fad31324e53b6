// Finds the module at an address with no lock and no allocation, which dl_iterate_phdr and dladdr cannot.
#pragma once

#include <cstdint>

namespace tenure {

struct LoadedModule {
  const char* name = nullptr;  // null if there is none; the same pointer for as long as the module is loaded
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t load_offset = 0;
  const void* dynamic_section = nullptr;
  uintptr_t unwind_index = 0;
};

// It asks glibc, from 2.35 on. The caller must know that the module is not being unloaded.
LoadedModule loaded_module_at(const void* address);

// The way for an older glibc: from the list that the loader keeps for debuggers.
LoadedModule listed_module_at(const void* address);

}  // namespace tenure
