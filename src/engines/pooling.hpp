// `tenure run --pool` and `--budget`, as the engines' hooks see them.
#pragma once

#include <string>

#include "capi/adapters.hpp"
#include "engines/watcher.hpp"

namespace tenure::engines {

// Reads the environment. Call it once, at start-up.
void start_pooling();
bool pooling();

// Null before that. Even without --pool, the program may put an engine on the pool through the library.
const capi::AgentAdapters* adapters();

// Loading and releasing a model leave much that is free in malloc. Under --pool, this gives it back.
void trim_malloc();

bool has_device_budgets();
// For memory that an engine takes from the CUDA driver itself. A refusal is recorded.
bool budget_admits(const char* call, const std::string& space, uint64_t bytes);

// Asks each managed runtime that knows the calling thread to collect. The agent defines it.
void collect_garbage();

}  // namespace tenure::engines
