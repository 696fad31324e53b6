#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

Command report_command();

}  // namespace tenure::cli
