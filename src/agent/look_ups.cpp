// dlsym and dlclose. P/Invoke and ctypes find an engine's functions by name, and get the hooks in their place.
#include <dlfcn.h>

#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/entry_points.hpp"
#include "hook/guarded_calls.hpp"
#include "hook/symbols.hpp"
#include "runtimes/authors.hpp"
#include "runtimes/python/executors.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {
namespace {

struct Hooked {
  const engines::Descriptor* engine = nullptr;
  const hook::Entry* entry = nullptr;
};

// A sanitizer calls dlsym to find the real strcmp, before its own works.
bool same_text(const char* left, const char* right) {
  for (; *left && *left == *right; ++left) ++right;
  return *left == *right;
}

Hooked hook_for(const char* symbol) {
  for (const auto& [engine, entries] : engines::kEntryPoints) {
    for (const hook::Entry& entry : entries()) {
      if (same_text(entry.symbol, symbol)) return {engine, &entry};
    }
  }
  return {nullptr, runtimes::entry_where(same_text, symbol)};
}

void* look_up(void* handle, const Hooked& hooked, const void* caller) {
  const char* symbol = hooked.entry->symbol;
  const bool is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
  const auto past_us = [&] {
    return handle == RTLD_DEFAULT ? hook::find_for(symbol, caller) : hook::find_next(symbol);
  };
  // A program that probes for an engine that is absent must find it absent, though the agent exports its names.
  const bool is_absent = is_global && hook::is_ours(hook::real_dlsym()(RTLD_DEFAULT, symbol)) && !past_us();
  // The failing search sets dlerror.
  if (is_absent) return hook::find_next(symbol);
  void* found = hook::next_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, symbol);
  if (hook::is_ours(found)) found = past_us();
  if (!found) return nullptr;
  // What the library itself takes from a driver shows as its pool.
  const char* module = module_name_at(caller);
  if (hooked.engine && hooked.engine->is_driver && module &&
      runtimes::author_of_module(module) == runtimes::Author::kTenure)
    return found;
  if (hooked.engine && !hooked.engine->loader.empty() && module && file_name(module).starts_with(hooked.engine->loader))
    return found;
  runtimes::discover();
  void* wrapper = hooked.entry->wrap(found);
  dlerror();
  return wrapper;
}

}  // namespace

// The assembly returns `answer`, or if `forward_to` is set jumps there with the caller's arguments.
struct Route {
  void* answer;
  hook::Dlsym forward_to;
};

extern "C" Route tenure_route_dlsym(void* handle, const char* symbol, const void* caller) noexcept {
  if (symbol && handle != RTLD_DEFAULT && handle != RTLD_NEXT && same_text(symbol, runtimes::python::kQueueInit)) {
    runtimes::discover();
    return {runtimes::python::stand_in_for_queue_init(hook::next_dlsym()(handle, symbol)), nullptr};
  }
  const Hooked hooked = symbol ? hook_for(symbol) : Hooked{};
  if (symbol && !hooked.entry) {
    void* stub = hook::guard_look_up(engines::kCallFamilies, hook::next_dlsym(), handle, symbol, caller);
    if (stub) return {stub, nullptr};
  }
  // Another preloaded library that asks for the next definition is already behind our hook.
  const char* module = hooked.entry && handle == RTLD_NEXT ? module_name_at(caller) : nullptr;
  if (!hooked.entry || (module && *module)) return {nullptr, hook::next_dlsym()};
  return {look_up(handle, hooked, caller), nullptr};
}

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept { return hook::close_library(handle); }

}  // namespace tenure::agent
