// In a program without a runtime, each word of a variable or a stack that leads to a target is an owner.
#pragma once

#include "holders/search.hpp"

namespace tenure::holders {

struct EarlierWord {
  uintptr_t address;
  uintptr_t inverted_value;  // or the scan would take it for a reference
};
using EarlierWords = PageVector<EarlierWord>;

// Call it before the heap is listed. Afterwards, the head of a growing list is a block that the listing lacks.
EarlierWords read_own_variables(std::span<const Area> areas, const std::function<bool()>& is_cancelled);

// An owner's node has the word's inverted address. A driver has a table of all that it gave out, to which any of its
// handles leads, so what its variables lead to owns nothing.
void find_native_roots(Search& search, const EarlierWords& earlier, bool (*is_driver)(std::string_view module),
                       const std::function<bool()>& is_cancelled);

}  // namespace tenure::holders
