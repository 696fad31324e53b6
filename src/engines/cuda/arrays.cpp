#include "engines/cuda/arrays.hpp"

#include <algorithm>
#include <bit>

namespace tenure::engines::cuda {
namespace {

uint64_t element_bits(const VolumeShape& shape) {
  for (const FormatRange& range : kFormats) {
    if (shape.format >= range.first && shape.format <= range.last)
      return uint64_t{range.bits} * (range.is_per_channel ? shape.channels : 1);
  }
  return 0;
}

}  // namespace

uint64_t bytes_of(const VolumeShape& shape, unsigned levels) {
  // The depth of these counts layers or faces, which each level has all of.
  const bool has_layers = shape.flags & (kLayeredArray | kCubemapArray);
  const size_t longest = std::max({shape.width, shape.height, has_layers ? 0 : shape.depth, size_t{1}});
  levels = std::clamp(levels, 1U, static_cast<unsigned>(std::bit_width(longest)));
  uint64_t elements = 0;
  for (unsigned level = 0; level < levels; ++level) {
    const auto at_level = [&](size_t extent) { return std::max<uint64_t>(extent >> level, 1); };
    elements += at_level(shape.width) * at_level(shape.height) *
                (has_layers ? std::max<uint64_t>(shape.depth, 1) : at_level(shape.depth));
  }
  return (elements * element_bits(shape) + 7) / 8;
}

}  // namespace tenure::engines::cuda
