#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

// In the order that --help lists them.
inline std::vector<Command> all_commands() { return {}; }

}  // namespace tenure::cli
