#include "plan/problem.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::plan {
namespace {

[[noreturn]] void refuse(const Buffer& buffer, std::string_view fault) {
  throw InputError(strf("buffer '{}' {}", printable(buffer.id), fault));
}

void check_gaps(const Buffer& buffer) {
  int64_t time = buffer.lower;
  for (const Extent& gap : buffer.gaps) {
    if (gap.upper < gap.lower) refuse(buffer, "has a gap with a reversed range");
    if (gap.lower < buffer.lower || gap.upper > buffer.upper) refuse(buffer, "has a gap outside its lifetime");
    if (gap.lower < time) refuse(buffer, "has gaps that overlap");
    if (gap.end < gap.begin || gap.end > buffer.size) {
      refuse(buffer, strf("has a gap whose window {}:{} is not within its {} bytes", gap.begin, gap.end, buffer.size));
    }
    time = gap.upper;
  }
}

void check_position(const Buffer& buffer, const Space& space) {
  const uint64_t chunk = space.max_chunk.value_or(UINT64_MAX);
  if (buffer.size > chunk) {
    refuse(buffer, strf("has {} bytes, but a chunk of {} holds {}", buffer.size, printable(space.name), chunk));
  }
  if (!buffer.fixed_offset) return;
  if (*buffer.fixed_offset / chunk >= kMaxBuffers)
    refuse(buffer, "is fixed beyond the last chunk that a plan can have");
  const uint64_t within = *buffer.fixed_offset % chunk;
  if (within % buffer.alignment != 0) {
    refuse(buffer, strf("is fixed at {}, which is no multiple of its alignment {}", within, buffer.alignment));
  }
  if (within + buffer.size > chunk) refuse(buffer, "is fixed across the end of a chunk");
}

}  // namespace

uint32_t Problem::add_space(Space space) {
  if (spaces_.size() == kMaxSpaces) throw InputError(strf("there are more than {} spaces", with_commas(kMaxSpaces)));
  if (space.max_chunk == 0) throw InputError(strf("a chunk of {} cannot be 0 bytes", printable(space.name)));
  if (space.max_chunk > kMaxBytes) space.max_chunk.reset();
  spaces_.push_back(std::move(space));
  return static_cast<uint32_t>(spaces_.size() - 1);
}

size_t Problem::add(Buffer buffer) {
  if (buffers_.size() == kMaxBuffers)
    throw InputError(strf("there are more than {} buffers", with_commas(kMaxBuffers)));
  if (buffer.space >= spaces_.size()) refuse(buffer, "is in a space that does not exist");
  if (buffer.upper < buffer.lower) {
    refuse(buffer, strf("has a reversed range: it ends at {}, before it starts at {}", buffer.upper, buffer.lower));
  }
  if (buffer.alignment == 0) refuse(buffer, "has alignment 0; 1 means any offset");
  uint64_t total = total_bytes_;
  for (const uint64_t bytes : {buffer.size, buffer.alignment - 1, buffer.fixed_offset.value_or(0)}) {
    if (bytes > kMaxBytes - total) refuse(buffer, "overflows the limit of 2^60 bytes for all buffers together");
    total += bytes;
  }
  std::ranges::sort(buffer.gaps, {}, [](const Extent& gap) { return std::pair(gap.lower, gap.upper); });
  check_gaps(buffer);
  check_position(buffer, spaces_[buffer.space]);
  buffers_.push_back(std::move(buffer));
  total_bytes_ = total;
  return buffers_.size() - 1;
}

std::optional<uint32_t> Problem::find_space(std::string_view name) const {
  const auto found = std::ranges::find(spaces_, name, &Space::name);
  if (found == spaces_.end()) return std::nullopt;
  return static_cast<uint32_t>(found - spaces_.begin());
}

bool Plan::fits() const {
  return std::ranges::all_of(spaces, [](const SpacePlan& space) { return space.fit == Fit::kFits; });
}

uint64_t bytes_live_at(const Buffer& buffer, int64_t time) {
  uint64_t bytes = 0;
  for_each_extent(buffer, [&](const Extent& extent) {
    if (extent.lower <= time && time < extent.upper) bytes = extent.end - extent.begin;
  });
  return bytes;
}

}  // namespace tenure::plan
