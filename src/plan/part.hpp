// The solvers' form of a problem: buffers of one space that share no time with any buffer outside the part.
#pragma once

#include <algorithm>
#include <span>

#include "plan/problem.hpp"

namespace tenure::plan {

// Signed, since solvers subtract freely. kMaxBytes keeps every sum below kUnbounded.
using Bytes = int64_t;
inline constexpr Bytes kUnbounded = Bytes{1} << 62;

// Time is counted in sections: the moments at which a largest set of buffers is live together.
// In sections [first, last) an item uses its bytes [begin, end).
struct Piece {
  uint32_t first = 0;
  uint32_t last = 0;
  Bytes begin = 0;
  Bytes end = 0;
  Bytes weight = 0;  // those, and the padding that the alignment of every other item leaves unusable
};

struct Item {
  uint32_t buffer = 0;
  uint32_t first = 0;  // its pieces lie in sections [first, last)
  uint32_t last = 0;
  uint32_t first_piece = 0;
  uint32_t piece_count = 0;
  Bytes size = 0;
  Bytes alignment = 1;
  Bytes fixed_offset = -1;
  Bytes hint = -1;
  double duration = 0;  // in the problem's own time

  bool fixed() const { return fixed_offset >= 0; }
};

// An offset for each item of a part.
using Placement = std::vector<Bytes>;

struct Part {
  uint32_t space = 0;
  Bytes max_chunk = 0;  // 0 for none
  Bytes base = 0;       // the bytes below it belong to the space's foundation
  bool has_windows = false;
  std::vector<Item> items;
  std::vector<Piece> pieces;
  std::vector<Bytes>
      load;  // what each section needs above the base: its weights, less the padding that its top can save

  std::span<const Piece> pieces_of(const Item& item) const { return {&pieces[item.first_piece], item.piece_count}; }

  // The first offset from `offset` on that the item's alignment and the chunks allow.
  Bytes allowed_from(const Item& item, Bytes offset) const {
    if (item.alignment == 1 && max_chunk == 0) return offset;
    const Bytes chunk = max_chunk ? offset - offset % max_chunk : 0;
    const Bytes within = (offset - chunk + item.alignment - 1) / item.alignment * item.alignment;
    return chunk + (max_chunk && within + item.size > max_chunk ? max_chunk : within);
  }

  // The last such offset below `offset`, which is positive.
  Bytes allowed_below(const Item& item, Bytes offset) const {
    Bytes within = offset - 1;
    if (item.alignment == 1 && max_chunk == 0) return within;
    const Bytes chunk = max_chunk ? within - within % max_chunk : 0;
    if (max_chunk) within = std::min(within - chunk, max_chunk - item.size);
    return chunk + within - within % item.alignment;
  }

  Bytes height(const Placement& placement) const;
};

struct SplitSpace {
  std::vector<uint32_t> foundation;  // buffers that are stacked from offset 0, under every part
  std::vector<Part> parts;           // without the buffers that never use a byte
  Bytes peak = 0;                    // the most bytes live at once
  int64_t peak_time = 0;
};

// One for each space.
std::vector<SplitSpace> split(const Problem& problem);

}  // namespace tenure::plan
