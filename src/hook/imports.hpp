// Finds and redirects functions of libraries that are already loaded.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenure::hook {

// Waits until another thread has finished loading the module, and keeps it loaded meanwhile. Null if it is not loaded.
// The program itself has an empty name.
using OpenModule = std::unique_ptr<void, int (*)(void*)>;
OpenModule open_loaded(const std::string& module);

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
  std::string symbol;
  bool is_lazy = false;  // until its first call, it may lead to a stub in its own module
};
std::vector<CallSlot> call_slots(std::string_view symbol);
std::vector<CallSlot> call_slots_with_prefix(std::string_view prefix);
// Of one module, and also its variables that began with such an address.
std::vector<CallSlot> slots_in(std::string_view module_name, const std::function<bool(const char*)>& is_wanted);

// How many modules have been loaded so far. New slots come only with those.
uint64_t load_count();

// What a call through the slot reaches, also before it is bound. Null unless that is in the slot's own module.
const void* own_function_behind(const void* slot) noexcept;

// False if the system forbids the write. Calls must take turns, and the module must stay loaded meanwhile.
bool overwrite(const CallSlot& slot, void* function) noexcept;
// For an entry in a module's own table of functions.
CallSlot slot_at(void* const* address);

struct RedirectError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The module stays loaded for good. Throws RedirectError if the system forbids the write.
void redirect(const CallSlot& slot, void* function);

}  // namespace tenure::hook
