// The executable and the shared libraries of this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenure {

struct Module {
  std::string loaded_as;  // the name that dlopen knows; empty for the executable
  std::string build_id;   // in hex, or empty
  uintptr_t load_offset = 0;
  uintptr_t segment_end = 0;  // of the segment with the address that was asked about

  // Absolute, so that another process can open it.
  std::string path() const;
};

std::optional<Module> module_at(const void* address);

// The names that dlopen knows, in load order, without the executable.
std::vector<std::string> loaded_libraries();

// Rises whenever a library is loaded, so a search that failed need not be repeated until then.
uint64_t load_count();

}  // namespace tenure
