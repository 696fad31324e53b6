// The variables in which glibc describes its threads to debuggers.
#pragma once

#include <cstddef>

namespace tenure {

// Null if there is none. It takes the loader's lock, so call it at load.
void* glibc_variable(const char* name, size_t bytes);

}  // namespace tenure
