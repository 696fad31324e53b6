// Runs a program as if nothing stood between it and the shell.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/run/agent_variables.hpp"
#include "cli/run/lookout.hpp"
#include "cli/run/relay_server.hpp"

namespace tenure::cli {

struct Outcome {
  int status = 0;       // as a shell would give it: 128 + N for signal N, and 126 or 127 if it did not start
  int start_error = 0;  // the errno, if it did not start
  int signal = 0;
  pid_t pid = 0;
};

// Waits for the program, and passes on to it the signals that are sent to this process. Meanwhile it serves `relay`,
// and keeps the lookout.
Outcome run_to_end(const std::vector<std::string>& command, const Variables& variables, RelayServer& relay,
                   Lookout& lookout);

}  // namespace tenure::cli
