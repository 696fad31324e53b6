// Finds and redirects functions of libraries that are already loaded.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace tenure::hook {

// Searches that library and those that it needs. Null if it is not loaded, or has no such symbol.
void* symbol_in(const char* library, const char* symbol);

// The loaded libraries whose file names contain `part`.
std::vector<std::string> libraries_named(std::string_view part);

// A place from which a module reads a function's address when it calls it.
struct CallSlot {
  std::string module;
  void** address;
  bool read_only;
  void* definition;  // null unless the module itself defines the function
};
std::vector<CallSlot> call_slots(std::string_view symbol);

struct RedirectError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The module stays loaded for good. Throws RedirectError if the system forbids the write.
void redirect(const CallSlot& slot, void* function);

}  // namespace tenure::hook
