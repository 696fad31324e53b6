// Objects that stand for an allocator's live blocks, and that it need not tell about each one.
//
// The allocator draws for a block, and may keep the bytes of a freed one as credit for the next. The registry recalls
// that credit before any reading, refusal, new peak, move or close that it could change, so none of them shows it.
#pragma once

#include "lifetime/credit_line.hpp"

namespace tenure::lifetime {

// Charges an open object for one block, or throws Shortage. `bytes` is not zero. Only the host's lines get credit.
CreditLine& draw(Handle object, Space space, uint64_t bytes);
// Refunds one. That destroys a closed object if it was the last. A block that `never_came` leaves no trace in the
// peaks.
void repay(Handle object, uint64_t bytes, bool never_came = false);

}  // namespace tenure::lifetime
