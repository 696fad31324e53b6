#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command completion_command(std::vector<Command> (*all_commands)());

}  // namespace tenure::cli
