// Remembers who submitted each piece of work to a ThreadPoolExecutor, which asyncio uses too. It stands in for the C
// function behind SimpleQueue.put, so Python sees no other object, frame or reference.
#pragma once

#include "runtimes/python/stacks.hpp"

namespace tenure::runtimes::python {

// The queue's module is either built in, and then this must come before Python starts,
void watch_built_in_queues();
// or Python looks this symbol up, and is to get the result of `stand_in_for_queue_init` instead.
inline constexpr const char* kQueueInit = "PyInit__queue";
void* stand_in_for_queue_init(void* original) noexcept;

// The stack, and after it that of the call that submitted its work, if that is known.
std::optional<StackId> with_submitter(StackTable& table, const Stack& stack);

}  // namespace tenure::runtimes::python
