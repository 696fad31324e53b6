#include "agent/symbols.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>

#include "agent/state.hpp"
#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/entries.hpp"

extern "C" const char __ehdr_start[], etext[];  // NOLINT: the linker's names for this library's code

namespace tenure::agent {
namespace {

using Dlsym = void* (*)(void*, const char*);

Dlsym real_dlsym() {
  static constinit std::atomic<Dlsym> found = nullptr;
  if (!found) found = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return found;
}

int real_dlclose(void* handle) { return reinterpret_cast<int (*)(void*)>(find_next("dlclose"))(handle); }

constinit std::atomic<uint64_t> unloads = 0;

bool is_ours(const void* address) { return address >= __ehdr_start && address < etext; }

// Searches the library and those that it needs.
void* find_in(const std::string& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  void* found = handle ? real_dlsym()(handle, symbol) : nullptr;
  if (handle) real_dlclose(handle);
  return is_ours(found) ? nullptr : found;
}

// In the order that the dynamic linker would use for `caller`: the global scope, then the caller's own libraries.
void* find_for(const char* symbol, const void* caller) {
  if (void* global = find_next(symbol)) return global;
  const std::optional<Module> module = module_at(caller);
  return module && !module->loaded_as.empty() ? find_in(module->loaded_as, symbol) : nullptr;
}

// A sanitizer calls dlsym to find the real strcmp, before its own works.
bool same_text(const char* left, const char* right) {
  for (; *left && *left == *right; ++left) ++right;
  return *left == *right;
}

const engines::Entry* entry_named(const char* symbol) {
  for (const auto entries : engines::kEngines) {
    for (const engines::Entry& entry : entries()) {
      if (same_text(entry.symbol, symbol)) return &entry;
    }
  }
  return nullptr;
}

void* look_up(void* handle, const engines::Entry& entry, const void* caller) {
  void* found = real_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, entry.symbol);
  if (!found) return nullptr;
  if (is_ours(found)) found = handle == RTLD_DEFAULT ? find_for(entry.symbol, caller) : find_next(entry.symbol);
  // A program that probes for an engine that is absent must find it absent. The failing search sets dlerror.
  if (!found) return find_next(entry.symbol);
  // What the library itself takes from the driver shows as its pool.
  const char* asker = module_name_at(caller);
  if (asker && file_name(asker).starts_with("libtenure.so") && std::string_view(entry.symbol).starts_with("cu"))
    return found;
  discover_runtimes();
  void* wrapper = entry.wrap(found);
  dlerror();
  return wrapper;
}

}  // namespace

void* find_next(const char* symbol) {
  void* found = real_dlsym()(RTLD_NEXT, symbol);
  // Not a tail call: RTLD_NEXT must count from this library.
  asm volatile("" : "+r"(found));
  return found;
}

// dlsym.S returns `answer`, or if `forward_to` is set jumps there with the caller's arguments.
struct Route {
  void* answer;
  Dlsym forward_to;
};

extern "C" Route tenure_route_dlsym(void* handle, const char* symbol, const void* caller) noexcept {
  const engines::Entry* entry = symbol ? entry_named(symbol) : nullptr;
  try {
    // Another preloaded library that asks for the next definition is already behind our hook.
    const bool behind_us = entry && handle == RTLD_NEXT && !module_at(caller).value_or(Module{}).loaded_as.empty();
    if (entry && !behind_us) return {look_up(handle, *entry, caller), nullptr};
  } catch (const std::exception&) {
  }
  return {nullptr, real_dlsym()};
}

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  const int result = real_dlclose(handle);
  unloads = unload_count();
  return result;
}

}  // namespace tenure::agent

namespace tenure::engines {

void* find_original(const char* symbol, const void* caller) {
  const Unsampled own_work;
  try {
    agent::discover_runtimes();
    void* found = agent::find_for(symbol, caller);
    dlerror();
    // After a tail call, `caller` is in some other module.
    return found ? found : find_anywhere(symbol);
  } catch (const std::exception&) {
    return nullptr;
  }
}

void* find_anywhere(const char* symbol) {
  void* found = agent::real_dlsym()(RTLD_DEFAULT, symbol);
  if (agent::is_ours(found)) found = nullptr;
  for (const std::string& library : found ? std::vector<std::string>() : loaded_libraries()) {
    if (!found) found = agent::find_in(library, symbol);
  }
  dlerror();
  return found;
}

void keep_loaded(const void* address) {
  const char* library = module_name_at(address);
  if (library && *library) dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
}

uint64_t unload_generation() { return agent::unloads.load(std::memory_order_relaxed); }

}  // namespace tenure::engines
