// The one place that decides whose code a frame is, for the agent, the report and the bindings.
#pragma once

#include "base/stack.hpp"
#include "runtimes/marks.hpp"

namespace tenure::runtimes {

// The first mark that matches decides: tenure's own, then those of `libraries`, of each runtime, and of the system.
// Neither call allocates.
Author author_of_module(std::string_view path, std::span<const Marks> libraries = {});
Author author_of(const Frame& frame, std::span<const Marks> libraries);

}  // namespace tenure::runtimes
