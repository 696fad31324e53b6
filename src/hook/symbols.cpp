#include "hook/symbols.hpp"

#include <dlfcn.h>

#include <atomic>

#include "base/cpu.hpp"
#include "base/modules.hpp"
#include "hook/barrier.hpp"

extern "C" const char __ehdr_start[], etext[];  // NOLINT: the linker's names for this library's code

namespace tenure::hook {
namespace {

constinit std::atomic<uint64_t> unloads = 0;
constinit std::atomic<void (*)() noexcept> library_listener = nullptr;

int real_dlclose(void* handle) { return reinterpret_cast<int (*)(void*)>(find_next("dlclose"))(handle); }

// Searches the library and those that it needs.
void* find_in(const std::string& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  void* found = handle ? real_dlsym()(handle, symbol) : nullptr;
  if (handle) real_dlclose(handle);
  return is_ours(found) ? nullptr : found;
}

}  // namespace

Dlsym real_dlsym() {
  static constinit std::atomic<Dlsym> found = nullptr;
  if (!found) found = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", cpu::kFirstGlibcVersion));
  return found;
}

bool is_ours(const void* address) { return address >= __ehdr_start && address < etext; }

void* find_next(const char* symbol) {
  // Volatile, so that this is no tail call: RTLD_NEXT must count from this library.
  void* volatile found = real_dlsym()(RTLD_NEXT, symbol);
  return found;
}

void* find_for(const char* symbol, const void* caller) {
  if (void* global = find_next(symbol)) return global;
  const std::optional<Module> module = module_at(caller);
  return module && !module->loaded_as.empty() ? find_in(module->loaded_as, symbol) : nullptr;
}

void* find_anywhere(const char* symbol) {
  void* found = real_dlsym()(RTLD_DEFAULT, symbol);
  if (is_ours(found)) found = nullptr;
  for (const std::string& library : found ? std::vector<std::string>() : loaded_libraries()) {
    if (!found) found = find_in(library, symbol);
  }
  dlerror();
  return found;
}

void* find_original(const char* symbol, const void* caller) noexcept {
  const Unsampled own_work;
  try {
    if (const auto listener = library_listener.load()) listener();
    void* found = find_for(symbol, caller);
    dlerror();
    // After a tail call, `caller` is in some other module.
    return found ? found : find_anywhere(symbol);
  } catch (const std::exception&) {
    return nullptr;
  }
}

void on_new_library(void (*listener)() noexcept) { library_listener = listener; }

void keep_loaded(const void* address) {
  const char* library = module_name_at(address);
  if (library && *library) dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
}

uint64_t unload_generation() { return unloads.load(std::memory_order_relaxed); }

int close_library(void* handle) {
  const int result = real_dlclose(handle);
  unloads = unload_count();
  return result;
}

}  // namespace tenure::hook
