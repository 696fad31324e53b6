// The two requests that tenure sends to a .NET diagnostics socket. The command sends one of them too.
#pragma once

#include <optional>
#include <string>

#include "runtimes/dotnet/abi.hpp"

namespace tenure::runtimes::dotnet {

inline constexpr Guid kOwnProfiler{0x7e40e3a1, 0x51c2, 0x4d0b, {0x9a, 0x6f, 0x74, 0x65, 0x6e, 0x75, 0x72, 0x65}};

// Each gives the runtime's answer, or nothing if there is none. `link` is a connected socket.
// With a `folder`, the profiler only passes that on to begin a visit, and declines with kProfilerDeclined.
std::optional<Result> attach_profiler(int link, const std::string& library, const std::string& folder = {});
// From .NET 8 on.
std::optional<Result> apply_startup_hook(int link, const std::string& assembly);

}  // namespace tenure::runtimes::dotnet
