#pragma once

#include "cli/command.hpp"

namespace tenure::cli {

// Each is in the file of its name.
Command run_command();
Command attach_command();
Command env_command();
Command why_command();
Command report_command();
Command diff_command();
Command top_command();
Command serve_command();
Command plan_command();
Command doctor_command();
Command completion_command(std::vector<Command> (*all_commands)());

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
