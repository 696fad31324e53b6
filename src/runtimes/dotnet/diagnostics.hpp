// This process's own diagnostics socket, which only its user can open.
#pragma once

#include <optional>
#include <string>

#include "runtimes/dotnet/abi.hpp"

namespace tenure::runtimes::dotnet {

// The runtime's answer, once the profiler is initialised. Nothing if there is no socket, or no answer.
std::optional<Result> attach_profiler(const Guid& type, const std::string& library);

}  // namespace tenure::runtimes::dotnet
