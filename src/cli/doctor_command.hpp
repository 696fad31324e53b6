#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command doctor_command();

}  // namespace tenure::cli
