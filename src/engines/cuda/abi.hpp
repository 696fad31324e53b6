// What the hooks assume of the CUDA driver API, beyond what the backend declares. A test checks it against cuda.h.
#pragma once

#include <cstdint>

#include "backend/cuda_driver.hpp"

namespace tenure::engines::cuda {

using backend::cuda::Allocation;
using backend::cuda::AllocationProperties;
using backend::cuda::Pointer;
using Result = unsigned;

inline constexpr Result kNotInitialized = 3;
inline constexpr unsigned kDeviceLocation = 1;
inline constexpr int kDeviceOrdinalAttribute = 9;
inline constexpr uint64_t kPerThreadStreamFlag = 2;
// The driver pads each row of a pitched block to a multiple of this at most.
inline constexpr uint64_t kPitchAlignment = 512;
// A later version may give a name another signature.
inline constexpr int kNewestKnownVersion = 13999;

}  // namespace tenure::engines::cuda
