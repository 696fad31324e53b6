#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command top_command();

}  // namespace tenure::cli
