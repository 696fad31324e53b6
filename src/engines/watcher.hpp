// What an engine's hooks need from the agent, which defines these. All are thread-safe.
#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <string_view>

#include "record/recorder.hpp"

namespace tenure::engines {

struct Object {
  const char* type;  // a literal: the engine's own name
  StackId stack = StackId::kUnknown;
  uint64_t bytes = 0;
  std::string space = "host";
  record::Accuracy accuracy = record::Accuracy::kExact;
  bool borrowed = false;
};

// False if nothing is recorded, or no longer. Hooks then only forward.
bool watching() noexcept;
void stop_watching(const char* reason) noexcept;

// The stack of the calling thread, in the language of the program.
StackId here();

// Call `made` after the engine has made the object and `releasing` before it frees it, or another thread
// could get the same address in between. Unknown addresses are ignored.
void made(const void* address, const Object& object);
void resized(const void* address, int64_t change);
void releasing(const void* address);

// Tells the user, once, what could not be watched.
void notice(std::string text);
void add_source(record::Source& source);

// The definition that `caller` would have reached if the agent did not export `symbol`. Null if there is none.
void* find_original(const char* symbol, const void* caller);

// Runs a hook's bookkeeping so that the host sees nothing of it.
template <class Work>
void observe(Work work) noexcept {
  if (!watching()) return;
  const int host_errno = errno;
  try {
    work();
  } catch (const std::exception& error) {
    stop_watching(error.what());
  }
  errno = host_errno;
}

// A function that the agent exports in an engine's place.
struct Entry {
  const char* symbol;
  // What dlsym hands out instead of `original`.
  void* (*wrap)(void* original);
};

}  // namespace tenure::engines
