#pragma once

#include <optional>
#include <string>

namespace tenure::cli {

// Why the system will not load the agent into this program, if that can be told from its file.
std::optional<std::string> why_unwatchable(const std::string& program);

}  // namespace tenure::cli
