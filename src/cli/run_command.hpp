#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command run_command();

}  // namespace tenure::cli
