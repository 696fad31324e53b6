#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command why_command();

}  // namespace tenure::cli
