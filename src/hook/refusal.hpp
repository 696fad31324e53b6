// Hands a refusal to an engine that expects a C++ exception.
#pragma once

#include <cstdio>
#include <exception>

namespace tenure::hook {

// A refusal must need no memory.
using Message = char[4096];

inline void describe(const std::exception& error, Message& message) {
  std::snprintf(message, sizeof message, "tenure: %s", error.what());
}

// Throws a std::runtime_error of the host's own C++ runtime. One from tenure's private copy would be caught too, but
// would leave the host's count of uncaught exceptions wrong on that thread.
[[noreturn]] void throw_in_host(const char* message);

// Returns what `take` does. If that fails, `raise` throws the message, or lets this return null.
template <class Take, class Raise>
void* or_raise(Take take, Raise raise) {
  Message message;
  try {
    return take();
  } catch (const std::exception& error) {
    describe(error, message);
  }
  raise(message);
  return nullptr;
}

}  // namespace tenure::hook
