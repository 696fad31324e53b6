#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command attach_command();

}  // namespace tenure::cli
