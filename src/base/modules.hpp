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

// These two take no lock, so they are safe inside malloc and after fork.
std::optional<Module> module_at(const void* address);
// Its `loaded_as`, without allocating; the pointer is the same for all addresses in one module. Null if there is none.
const char* module_name_at(const void* address);

// The names that dlopen knows, in load order, without the executable.
std::vector<std::string> loaded_libraries();

// How many libraries have been unloaded so far.
uint64_t unload_count();

}  // namespace tenure
