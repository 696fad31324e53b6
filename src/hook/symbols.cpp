#include "hook/symbols.hpp"

#include <dlfcn.h>

#include <elf.h>
#include <atomic>
#include <climits>

#include "base/cpu.hpp"
#include "base/modules.hpp"
#include "hook/barrier.hpp"
#include "record/visit.hpp"

extern "C" const char __ehdr_start[], etext[];  // NOLINT: the linker's names for this library's code

namespace tenure::hook {
namespace {

constinit std::atomic<uint64_t> unloads = 0;
constinit std::atomic<void (*)() noexcept> library_listener = nullptr;
constinit std::atomic<void*> global_scope = nullptr;  // only for a late agent, which is outside it

using Dlclose = int (*)(void* handle);

// Volatile, so that this is no tail call: RTLD_NEXT must count from this library.
void* find_in_glibc(const char* symbol, const char* version = cpu::kFirstGlibcVersion) {
  void* volatile found = dlvsym(RTLD_NEXT, symbol, version);
  return found;
}

int real_dlclose(void* handle) { return reinterpret_cast<Dlclose>(find_next("dlclose"))(handle); }

// Searches the library and those that it needs.
void* find_in(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* found = handle ? real_dlsym()(handle, symbol) : nullptr;
  if (handle) real_dlclose(handle);
  return is_ours(found) ? nullptr : found;
}

// A stub leads to a slot that will be patched.
void* find_in_global_scope(const char* symbol) {
  void* found = real_dlsym()(global_scope, symbol);
  if (!found || is_definition(found)) return is_ours(found) ? nullptr : found;
  char library[PATH_MAX];
  for (size_t index = 0; loaded_library(index, library); ++index) {
    void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    found = handle ? real_dlsym()(handle, symbol) : nullptr;
    // Any other dlclose may lead back here.
    if (handle) reinterpret_cast<Dlclose>(find_in_glibc("dlclose"))(handle);
    if (found && !is_ours(found) && std::string_view(library) == module_name_at(found)) return found;
  }
  return nullptr;
}

}  // namespace

void learn_how_loaded() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  if (!is_ours(real_dlsym()(program, record::kVisitFunction))) global_scope = program;
  dlerror();
}

bool came_late() { return global_scope != nullptr; }

void* find_ours(const char* symbol) {
  void* agent = dlopen(module_name_at(__ehdr_start), RTLD_LAZY | RTLD_NOLOAD);
  void* found = agent ? real_dlsym()(agent, symbol) : nullptr;
  return is_ours(found) ? found : nullptr;
}

bool is_definition(const void* function) {
  const char* module = module_name_at(function);
  Dl_info unused;
  void* symbol = nullptr;
  return (module && *module) || (dladdr1(function, &unused, &symbol, RTLD_DL_SYMENT) && symbol &&
                                 static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF);
}

Dlsym real_dlsym() {
  static constinit std::atomic<Dlsym> found = nullptr;
  if (!found) found = reinterpret_cast<Dlsym>(find_in_glibc("dlsym"));
  return found;
}

Dlsym next_dlsym() {
  static constinit std::atomic<Dlsym> found = nullptr;
  if (!found) found = reinterpret_cast<Dlsym>(find_next("dlsym"));
  return found;
}

bool is_ours(const void* address) { return address >= __ehdr_start && address < etext; }

void* find_next(const char* symbol) {
  // Before glibc 2.34, only the agent itself may have brought libdl.
  if (void* global = came_late() ? find_in_global_scope(symbol) : nullptr) return global;
  // Volatile, so that this is no tail call: RTLD_NEXT must count from this library.
  void* volatile found = real_dlsym()(RTLD_NEXT, symbol);
  return found;
}

void* find_next(const char* symbol, const char* version) {
  void* found = find_next(symbol);
  if (!version || found != find_in_glibc(symbol)) return found;
  void* newer = find_in_glibc(symbol, version);
  dlerror();
  return newer ? newer : found;
}

void* find_for(const char* symbol, const void* caller) noexcept {
  if (void* global = find_next(symbol)) return global;
  const char* module = module_name_at(caller);
  return module && *module ? find_in(module, symbol) : nullptr;
}

void* find_anywhere(const char* symbol) noexcept {
  void* found = real_dlsym()(RTLD_DEFAULT, symbol);
  if (is_ours(found)) found = nullptr;
  char library[PATH_MAX];
  for (size_t index = 0; !found && loaded_library(index, library); ++index) found = find_in(library, symbol);
  dlerror();
  return found;
}

void* find_original(const char* symbol, const void* caller) noexcept {
  const Unsampled own_work;
  const int host_errno = errno;
  if (const auto listener = library_listener.load()) listener();
  void* found = find_for(symbol, caller);
  dlerror();
  // After a tail call, `caller` is in some other module.
  if (!found) found = find_anywhere(symbol);
  errno = host_errno;
  return found;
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
