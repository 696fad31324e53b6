// What the heaps tell the recording and the user. All of it is thread-safe.
#pragma once

#include "lifetime/types.hpp"
#include "record/recorder.hpp"

namespace tenure::heap {

// Call it once, after the registry has joined the recorder, and before any heap is made.
void start(record::Recorder& recorder);
// Says where a refused request came from. The agent sets it.
void locate_refusals_with(StackId (*locate)());
// Tells the recording's reader something, once, if there is memory for that.
void notice(std::string_view text) noexcept;

// For this layer.
record::Recorder& recorder();
StackId locate_refusal();
// Adds the budget that would have done, and has the first few refusals written out.
void report_refusal(lifetime::Failure& refusal, uint64_t wanted) noexcept;

}  // namespace tenure::heap
