// Symbol look-up past the agent's own exports. It allocates nothing, since a call must be forwarded in any case.
#pragma once

#include <cstdint>

namespace tenure::hook {

using Dlsym = void* (*)(void* handle, const char* symbol);
// The C library's.
Dlsym real_dlsym();
// The one that the program would reach without the agent, which may be another preloaded wrapper.
Dlsym next_dlsym();

// Whether the agent itself defines it.
bool is_ours(const void* address);

// Call it first thing in the agent's constructor.
void learn_how_loaded();
// Whether the agent was loaded into a running process. Its exports then stand in for nothing until slots are patched.
bool came_late();
// The agent's own export of that name.
void* find_ours(const char* symbol);
// False for the stub that a program has for a function whose address it takes.
bool is_definition(const void* function);

// The next definition in the global scope. It allocates nothing when it finds one.
void* find_next(const char* symbol);
// For a function that glibc changed in `version`, unless that is null. Before 2.36, the next is otherwise the oldest.
void* find_next(const char* symbol, const char* version);

// In the order that the dynamic linker would use for `caller`: the global scope, then the caller's own libraries.
void* find_for(const char* symbol, const void* caller) noexcept;

// A definition in the program or in any loaded library.
void* find_anywhere(const char* symbol) noexcept;

template <class Signature>
Signature* function_anywhere(const char* symbol) {
  return reinterpret_cast<Signature*>(find_anywhere(symbol));
}

// The definition that `caller` would have reached if the agent did not export `symbol`. Null if there is none.
void* find_original(const char* symbol, const void* caller) noexcept;

// `listener` runs whenever an original is searched for, which is when a library has turned up. No lock is held then.
void on_new_library(void (*listener)() noexcept);

// Keeps the library with that address loaded for good.
void keep_loaded(const void* address);

// Changes when a library is unloaded, after which an address may mean something else.
uint64_t unload_generation();
// dlclose, which also keeps that number.
int close_library(void* handle);

}  // namespace tenure::hook
