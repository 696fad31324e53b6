#pragma once

#include <span>

namespace tenure::agent {

// Call it once, at start-up.
void prepare_for_confinement();
// Those that the agent stands in for.
std::span<const char* const> confining_functions();

// Whether the process has changed its rights, or its view of the files.
bool is_confined();
// Whether it is under a filter that forbids the agent's system calls. Then nothing of ours may make one.
bool is_sealed();

}  // namespace tenure::agent
