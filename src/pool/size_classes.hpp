// The sizes that small host blocks are rounded to: each multiple of 64 up to 512, and then four for each doubling.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"

namespace tenure::pool {

inline constexpr size_t kGrainBytes = 64;
inline constexpr size_t kLargestSmall = 4096;

// A small block's offset in the region of slabs, in grains.
using Grain = uint32_t;
// Zero is none.
using SizeClass = uint8_t;

inline constexpr std::array<uint16_t, 21> kClassBytes = {0,   64,   128,  192,  256,  320,  384,  448,  512,  640, 768,
                                                         896, 1024, 1280, 1536, 1792, 2048, 2560, 3072, 3584, 4096};
inline constexpr size_t kClassCount = kClassBytes.size();

inline constexpr auto kClassByGrains = [] {
  std::array<SizeClass, kLargestSmall / kGrainBytes + 1> classes{};
  SizeClass size_class = 1;
  for (size_t grains = 0; grains < classes.size(); ++grains) {
    if (grains * kGrainBytes > kClassBytes[size_class]) ++size_class;
    classes[grains] = size_class;
  }
  return classes;
}();

constexpr SizeClass class_of(size_t bytes) { return kClassByGrains[divide_up(bytes, kGrainBytes)]; }

}  // namespace tenure::pool
