#pragma once

#include <string>
#include <string_view>

namespace tenure::cli {

// The path of a file in memory that holds one entry of the archive, for as long as the process lives.
// Throws EngineFailure.
std::string unpack_from_jar(const std::string& path, std::string_view entry);

}  // namespace tenure::cli
