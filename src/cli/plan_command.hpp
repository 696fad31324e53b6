#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command plan_command();

}  // namespace tenure::cli
