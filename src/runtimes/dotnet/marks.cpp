#include "runtimes/marks.hpp"

namespace tenure::runtimes::dotnet {

Marks marks() {
  using enum Text;
  static constexpr Mark kMarks[] = {
      {kModule, "libcoreclr*", Author::kRuntime},
      {kModule, "libclr*", Author::kRuntime},
      {kModule, "libhostpolicy*"},
      {kModule, "libhostfxr*"},
      {kModule, "libSystem.*"},
      {kCSharpFunction, "System.*"},
      {kCSharpFunction, "Interop.Sys.*"},
  };
  return kMarks;
}

}  // namespace tenure::runtimes::dotnet
