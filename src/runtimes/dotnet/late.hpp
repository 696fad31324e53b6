// What it takes to catch up with a .NET that was running before the agent came.
#pragma once

#include <optional>

#include "base/proc.hpp"

namespace tenure::runtimes::dotnet {

// Has the runtime run StartupHook.cs now, if it can. It may leave a file in `folder`.
void run_startup_hook(const std::string& folder);

// The runtime does not say where its heap is, but reserves it in one piece that is far larger than any other.
std::optional<proc::Range> find_heap_range();

}  // namespace tenure::runtimes::dotnet
