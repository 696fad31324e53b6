// The size of an array. The driver tells it only for one that has no memory yet, so it is worked out, without padding.
#pragma once

#include "engines/cuda/abi.hpp"

namespace tenure::engines::cuda {

// Zero for a format that is not known.
uint64_t bytes_of(const VolumeShape& shape, unsigned levels);

}  // namespace tenure::engines::cuda
