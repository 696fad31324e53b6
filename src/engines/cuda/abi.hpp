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
inline constexpr int kPoolAttribute = 17;
inline constexpr int kPoolThresholdAttribute = 4;
inline constexpr int kPoolReservedAttribute = 5;
inline constexpr uint64_t kPerThreadStreamFlag = 2;
// The driver pads each row of a pitched block to a multiple of this at most.
inline constexpr uint64_t kPitchAlignment = 512;
// A later version may give a name another signature.
inline constexpr int kNewestKnownVersion = 13999;

struct PlaneShape {
  size_t width, height;
  unsigned format, channels;
};

struct VolumeShape {
  size_t width, height, depth;
  unsigned format, channels, flags;
};

inline constexpr unsigned kLayeredArray = 0x01;
inline constexpr unsigned kCubemapArray = 0x04;
// Sparse, or with deferred mapping. Their memory comes from cuMemCreate.
inline constexpr unsigned kArrayWithoutMemory = 0x40 | 0x80;

struct FormatRange {
  unsigned first, last;
  unsigned bits;  // of an element, on average
  bool is_per_channel = false;
};

// Plain numbers, then block-compressed formats, NV12, and normalised integers.
inline constexpr FormatRange kFormats[] = {{0x01, 0x01, 8, true},  {0x02, 0x02, 16, true}, {0x03, 0x03, 32, true},
                                           {0x08, 0x08, 8, true},  {0x09, 0x09, 16, true}, {0x0a, 0x0a, 32, true},
                                           {0x10, 0x10, 16, true}, {0x20, 0x20, 32, true}, {0x91, 0x92, 4},
                                           {0x93, 0x96, 8},        {0x97, 0x98, 4},        {0x99, 0x9e, 8},
                                           {0xb0, 0xb0, 12},       {0xc0, 0xc2, 8, true},  {0xc3, 0xc5, 16, true},
                                           {0xc6, 0xc8, 8, true},  {0xc9, 0xcb, 16, true}};

}  // namespace tenure::engines::cuda
