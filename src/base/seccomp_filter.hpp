// Tells whether the agent can live under a filter on system calls.
#pragma once

namespace tenure {

// `program` is the kernel's sock_fprog. One that the kernel will refuse forbids nothing.
bool filter_forbids_watching(const void* program);
// The same for an agent that `tenure attach` brings.
bool filter_forbids_visit(const void* program);

}  // namespace tenure
