#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command diff_command();

}  // namespace tenure::cli
