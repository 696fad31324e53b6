// Tells whether the agent can live under a filter on system calls that the program is about to install.
#pragma once

namespace tenure::agent {

// `program` is the kernel's sock_fprog. One that the kernel will refuse forbids nothing.
bool filter_forbids_watching(const void* program);

}  // namespace tenure::agent
