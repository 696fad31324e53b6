#pragma once

#include "cli/command.hpp"
#include "cli/doctor_command.hpp"
#include "cli/plan_command.hpp"
#include "cli/report_command.hpp"
#include "cli/run_command.hpp"

namespace tenure::cli {

// In the order that --help lists them.
inline std::vector<Command> all_commands() {
  return {run_command(), report_command(), plan_command(), doctor_command()};
}

}  // namespace tenure::cli
