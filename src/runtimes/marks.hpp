// How code is recognised. authors.hpp applies these.
#pragma once

#include <span>
#include <string_view>

namespace tenure::runtimes {

// Whose code it is.
enum class Author {
  kUser,
  kLibrary,      // an engine, a binding, or anything else that the user did not write
  kTenure,       // the library and the agent
  kTenureShim,   // tenure's other modules, which work for their caller
  kSystem,       // the C library, the loader and the unwinder
  kCppRuntime,   // which allocates for its caller
  kAllocator,    // the process's malloc, where that is not the C library's. Only the agent can tell
  kRuntime,      // a virtual machine, which allocates for itself
  kInterpreter,  // which allocates for the program's objects
};

// Which text of a frame a mark is about.
enum class Text {
  kModule,  // the file's name, without its folder
  kNativeFunction,
  kNativeFile,
  kJavaFunction,
  kCSharpFunction,
  kPythonFile,
};

struct Mark {
  Text text;
  std::string_view pattern;  // may begin or end with '*'
  Author author = Author::kLibrary;

  constexpr bool matches(std::string_view candidate) const {
    const bool open_start = pattern.starts_with('*');
    const bool open_end = pattern.ends_with('*');
    const std::string_view core = pattern.substr(open_start, pattern.size() - open_start - open_end);
    if (open_start) return open_end ? candidate.find(core) != std::string_view::npos : candidate.ends_with(core);
    return open_end ? candidate.starts_with(core) : candidate == core;
  }
};

using Marks = std::span<const Mark>;

}  // namespace tenure::runtimes
