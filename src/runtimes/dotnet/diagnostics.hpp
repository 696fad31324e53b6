// This process's own diagnostics socket, which only its user can open.
#pragma once

#include "base/files.hpp"

namespace tenure::runtimes::dotnet {

// For one request. It is not open if there is no socket.
Descriptor connect_to_runtime();

}  // namespace tenure::runtimes::dotnet
