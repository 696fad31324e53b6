#pragma once

#include "cli/command.hpp"
#include "cli/plan_command.hpp"

namespace tenure::cli {

// In the order that --help lists them.
inline std::vector<Command> all_commands() { return {plan_command()}; }

}  // namespace tenure::cli
