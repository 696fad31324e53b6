// What malloc gave out before the agent came is in no ledger, but can be read from its heaps. With no line to group
// them by, blocks of one size stand for one kind of object.
#pragma once

#include <span>

#include "holders/native_heap.hpp"
#include "hook/object.hpp"

namespace tenure::agent {

// Series from this number on are classes of size. No recording has as many.
inline constexpr uint32_t kFirstSizeClass = 1 << 30;

// A suspect for each class that holds much, the largest first.
std::vector<record::Suspect> largest_size_classes(std::span<const holders::Area> areas,
                                                  const std::function<bool()>& is_cancelled);

void list_blocks(std::span<const holders::Area> areas, const std::function<bool()>& is_cancelled,
                 const std::function<void(uint32_t series, const hook::LiveObject&)>& visit);

}  // namespace tenure::agent
