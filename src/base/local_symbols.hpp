// Finds a variable that a library does not export, but names in its file for debuggers.
#pragma once

#include <string_view>

namespace tenure {

// In the library that has `address`. Null if its file has no such name, or is not the one that was loaded.
void* local_variable(const void* address, std::string_view name);

}  // namespace tenure
