// What the rest of the C ABI needs from pool.cpp and pool_source.cpp.
#pragma once

#include "record/recorder.hpp"

namespace tenure::capi {

// The pools' figures, as a recorder sees them.
record::Source& pool_source();

// tenure_malloc took more from the budget, which tells trends that the process is not idle.
void note_malloc_activity();
void note_double_free();

// Makes the process scope's live bytes exact, by refunding what tenure_malloc has charged ahead.
void settle_malloc();

}  // namespace tenure::capi
