#pragma once

#include "cli/attach_command.hpp"
#include "cli/command.hpp"
#include "cli/completion_command.hpp"
#include "cli/diff_command.hpp"
#include "cli/doctor_command.hpp"
#include "cli/env_command.hpp"
#include "cli/plan_command.hpp"
#include "cli/report_command.hpp"
#include "cli/run_command.hpp"
#include "cli/serve_command.hpp"
#include "cli/top_command.hpp"
#include "cli/why_command.hpp"

namespace tenure::cli {

// In the order that --help lists them.
inline std::vector<Command> all_commands() {
  return {run_command(),
          attach_command(),
          env_command(),
          why_command(),
          report_command(),
          diff_command(),
          top_command(),
          serve_command(),
          plan_command(),
          doctor_command(),
          completion_command(all_commands)};
}

}  // namespace tenure::cli
