// What is to be packed, and the answer, as plain values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenure::plan {

inline constexpr size_t kMaxBuffers = 2'000'000;
inline constexpr size_t kMaxSpaces = 4096;
// The most that a problem's sizes, alignments and fixed offsets add up to, so that no solver's sum overflows.
inline constexpr uint64_t kMaxBytes = uint64_t{1} << 60;

// During [lower, upper) a buffer uses only its bytes [begin, end), which may be none.
struct Extent {
  int64_t lower = 0;
  int64_t upper = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct Buffer {
  std::string id;
  int64_t lower = 0;  // it lives in [lower, upper)
  int64_t upper = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  uint32_t space = 0;
  std::optional<uint64_t> fixed_offset;
  std::optional<uint64_t> hint;  // an offset from an earlier plan, to start from
  std::vector<Extent> gaps;
};

struct Space {
  std::string name;
  std::optional<uint64_t> capacity;
  // Cuts the space into chunks that no buffer straddles: an offset then means byte `offset % max_chunk` of chunk
  // `offset / max_chunk`.
  std::optional<uint64_t> max_chunk;
};

// Holds only what is well formed: each change throws InputError, and changes nothing, otherwise.
class Problem {
 public:
  uint32_t add_space(Space space);
  size_t add(Buffer buffer);
  void set_capacity(uint32_t space, std::optional<uint64_t> bytes) { spaces_.at(space).capacity = bytes; }

  std::optional<uint32_t> find_space(std::string_view name) const;
  const std::vector<Space>& spaces() const { return spaces_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  std::vector<Space> spaces_;
  std::vector<Buffer> buffers_;
  uint64_t total_bytes_ = 0;
};

enum class Fit {
  kFits,        // or there is no capacity
  kImpossible,  // proven
  kNotFound,    // a placement within the capacity may exist
};

struct SpacePlan {
  uint64_t required = 0;         // the sum of `chunks`
  std::vector<uint64_t> chunks;  // one, unless the space has a max_chunk; none if it is empty
  uint64_t lower_bound = 0;      // the most bytes live at once, or the end of one buffer if that is more
  uint64_t proven_bound = 0;     // no plan is smaller; alignment and the search may raise it above `lower_bound`
  int64_t peak_time = 0;         // the first time at which the most bytes are live
  Fit fit = Fit::kFits;

  bool optimal() const { return required == proven_bound; }
};

// Every buffer has an offset, also in a space that does not fit.
struct Plan {
  std::vector<uint64_t> offsets;
  std::vector<SpacePlan> spaces;

  bool fits() const;
};

// Calls `visit` with each stretch of time in which `buffer` uses some bytes, in order.
template <class Visit>
void for_each_extent(const Buffer& buffer, Visit visit) {
  const auto visit_if_used = [&](const Extent& extent) {
    if (extent.lower < extent.upper && extent.begin < extent.end) visit(extent);
  };
  int64_t time = buffer.lower;
  for (const Extent& gap : buffer.gaps) {
    visit_if_used({time, gap.lower, 0, buffer.size});
    visit_if_used(gap);
    time = gap.upper;
  }
  visit_if_used({time, buffer.upper, 0, buffer.size});
}

uint64_t bytes_live_at(const Buffer& buffer, int64_t time);

}  // namespace tenure::plan
