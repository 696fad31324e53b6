#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command serve_command();

}  // namespace tenure::cli
