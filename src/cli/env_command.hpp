#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command env_command();

}  // namespace tenure::cli
