#include "runtimes/authors.hpp"

#include "base/text.hpp"
#include "runtimes/list.hpp"

namespace tenure::runtimes {

#define TENURE_DECLARE(runtime) \
  namespace runtime {           \
  Marks marks();                \
  }
TENURE_RUNTIMES(TENURE_DECLARE)

namespace {

using enum Author;
using enum Text;

constexpr Mark kTenureMarks[] = {
    {kModule, "libtenure.so*", kTenure},
    {kModule, "libtenure-agent.so", kTenure},
    {kModule, "libtenure-*", kTenureShim},
    {kNativeFile, "*/include/tenure/*", kTenureShim},
    {kJavaFunction, "tenure.*", kTenureShim},
    {kCSharpFunction, "Tenure.*", kTenureShim},
    {kCSharpFunction, "StartupHook.*", kTenureShim},
    {kPythonFile, "*-packages/tenure/*", kTenureShim},
    {kPythonFile, "*/tenure/python/*", kTenureShim},
};

constexpr Mark kSystemMarks[] = {
    {kModule, "libc.so*", kSystem},
    {kModule, "libpthread.so*", kSystem},
    {kModule, "libdl.so*", kSystem},
    {kModule, "ld-linux*", kSystem},
    {kModule, "libgcc_s*", kSystem},
    {kNativeFunction, "_start", kSystem},
    {kModule, "libstdc++*", kCppRuntime},
    {kModule, "libc++*", kCppRuntime},
    {kNativeFunction, "std::*", kCppRuntime},
    {kNativeFunction, "__gnu_cxx::*", kCppRuntime},
    {kNativeFunction, "operator new*", kCppRuntime},
    {kNativeFile, "*/include/c++/*", kCppRuntime},
    {kModule, "libm.so*"},
    {kModule, "libgomp*"},
    {kModule, "libomp*"},
    {kModule, "libffi*"},
    {kModule, "libmkl*"},
    {kModule, "libopenblas*"},
    {kModule, "libjemalloc*"},
    {kModule, "libtcmalloc*"},
};

Author first_match(Text text, std::string_view candidate, std::span<const Marks> libraries) {
#define TENURE_MARKS(runtime) runtime::marks(),
  const Marks own[] = {kTenureMarks};
  const Marks rest[] = {TENURE_RUNTIMES(TENURE_MARKS) kSystemMarks};
  for (const std::span<const Marks> tables : {std::span<const Marks>(own), libraries, std::span<const Marks>(rest)}) {
    for (const Marks table : tables) {
      for (const Mark& mark : table) {
        if (mark.text == text && mark.matches(candidate)) return mark.author;
      }
    }
  }
  return kUser;
}

}  // namespace

Author author_of_module(std::string_view path, std::span<const Marks> libraries) {
  return first_match(kModule, file_name(path), libraries);
}

Author author_of(const Frame& frame, std::span<const Marks> libraries) {
  switch (frame.language) {
    case Language::kJava:
      return first_match(kJavaFunction, frame.function, libraries);
    case Language::kCSharp:
      return first_match(kCSharpFunction, frame.function, libraries);
    case Language::kPython:
      return first_match(kPythonFile, frame.file, libraries);
    case Language::kNative:
      break;
  }
  // Generated code, of which nothing is known.
  if (frame.module.empty() && frame.function.empty() && frame.file.empty()) return kLibrary;
  Author author = author_of_module(frame.module, libraries);
  // A library's headers are compiled into the user's module.
  if (author == kUser) author = first_match(kNativeFunction, frame.function, libraries);
  return author == kUser ? first_match(kNativeFile, frame.file, libraries) : author;
}

}  // namespace tenure::runtimes
