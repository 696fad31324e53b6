#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tenure::cli {

using Variables = std::vector<std::pair<std::string, std::string>>;

// Where the agent is.
std::string library_folder();

// What loads the agent, before whatever this process has in the same variables.
Variables agent_variables();

}  // namespace tenure::cli
