// Types of Subject::kFigure rows that mark a device with no memory but the host's.
#pragma once

namespace tenure::record {

inline constexpr const char* kIntegratedDevice = "integrated device";
// Its memory is resident in the process.
inline constexpr const char* kSoftwareDevice = "software device";

}  // namespace tenure::record
