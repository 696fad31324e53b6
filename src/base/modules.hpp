// The executable and the shared libraries of this process.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct dl_phdr_info;

namespace tenure {

struct Module {
  std::string loaded_as;  // the name that dlopen knows; empty for the executable
  std::string build_id;   // in hex, or empty
  uintptr_t load_offset = 0;
  uintptr_t segment_end = 0;  // of the segment with the address that was asked about

  // Absolute, so that another process can open it.
  std::string path() const;
};

// These two take no lock, so they are safe inside malloc and after fork. The module must stay loaded meanwhile.
std::optional<Module> module_at(const void* address);
// Its `loaded_as`, without allocating; the pointer is the same for all addresses in one module. Null if there is none.
const char* module_name_at(const void* address);

// For an address whose module another thread may be unloading. It takes the loader's lock.
std::optional<Module> module_still_at(const void* address);

// Calls `visit` for each module, in load order, until it returns true. It must not load or unload any.
void for_each_module(bool (*visit)(const dl_phdr_info& module, void* context), void* context);
template <class Visit>
void for_each_module(Visit visit) {
  for_each_module([](const dl_phdr_info& module, void* context) { return (*static_cast<Visit*>(context))(module); },
                  &visit);
}

// The names that dlopen knows, in load order, without the executable.
std::vector<std::string> loaded_libraries();
// One of those, with no allocation. False past the last.
bool loaded_library(size_t index, std::span<char> name);

// How many libraries have been unloaded so far.
uint64_t unload_count();

}  // namespace tenure
