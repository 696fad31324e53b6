#pragma once

namespace tenure::agent {

// Call it once, at start-up.
void prepare_for_confinement();

// Whether the process has changed its rights, or its view of the files.
bool is_confined();
// Whether it is under a filter that forbids the agent's system calls. Then nothing of ours may make one.
bool is_sealed();

}  // namespace tenure::agent
