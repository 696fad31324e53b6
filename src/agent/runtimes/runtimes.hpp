// Stacks in the language of the program.
#pragma once

#include <algorithm>

#include "base/stack.hpp"
#include "base/text.hpp"

namespace tenure::agent {

struct Runtime {
  // Looks for the runtime in this process. It is called at start-up and whenever an engine turns up.
  void (*discover)(const std::vector<std::string>& libraries);
  // The calling thread's frames, or nothing if it has none in this runtime.
  std::optional<StackId> (*capture)(StackTable& table);
  // Whether `capture` only reads memory. One that enters its runtime is safe in an engine's hook, but not in malloc.
  bool safe_in_malloc;
};

inline bool has_library(const std::vector<std::string>& libraries, std::string_view prefix) {
  return std::ranges::any_of(libraries, [&](const std::string& path) { return file_name(path).starts_with(prefix); });
}

extern const Runtime kPython;
extern const Runtime kJava;
extern const Runtime kDotnet;

// One entry per runtime. The first that knows the calling thread gives its stack.
inline constexpr const Runtime* kRuntimes[] = {&kPython, &kJava, &kDotnet};

}  // namespace tenure::agent
