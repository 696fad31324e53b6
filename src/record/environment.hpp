// The environment variables through which `tenure run`, or a user, configures a watched process.
#pragma once

namespace tenure::record {

inline constexpr const char* kFolderVariable = "TENURE_RECORD";
inline constexpr const char* kIntervalVariable = "TENURE_INTERVAL";
inline constexpr const char* kGuardVariable = "TENURE_GUARD";
inline constexpr const char* kSamplingGapVariable = "TENURE_SAMPLING_GAP";
// Set for --pool. It lists the budgets, as in "host=1024,cuda:0=4096", and may be empty.
inline constexpr const char* kPoolVariable = "TENURE_POOL";
// How to reach `tenure run`: see relay.hpp.
inline constexpr const char* kRelayVariable = "TENURE_RELAY";
// The process id of `tenure run`, by which the program that it started knows itself.
inline constexpr const char* kLauncherVariable = "TENURE_LAUNCHER";

}  // namespace tenure::record
