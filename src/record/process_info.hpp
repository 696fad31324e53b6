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

// How a process ended, as the command saw it. The numbers are stored in recordings.
struct Fate {
  enum class How : uint8_t {
    kUnknown = 0,
    kExit = 1,
    kSignal = 2,
    kKilledForMemory = 3,
    kLeftRunning = 4,  // by `tenure attach`
    kGone = 5,         // with no exit, and nobody saw how
  };

  How how = How::kUnknown;
  uint32_t number = 0;  // the status or the signal
};

// Describes the calling process, as starting now.
ProcessInfo this_process();

}  // namespace tenure::record
