#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenure::record {

struct ProcessInfo {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  uint64_t start_unix_ms = 0;
  std::string host;
  std::vector<std::string> command;
  std::string tenure_version;
};

// Describes the calling process, as starting now.
ProcessInfo this_process();

}  // namespace tenure::record
