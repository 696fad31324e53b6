// Tells copies of one model from different models.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenure::hook {

// A file that is replaced under the same name is another model. Zero if there is no such file.
uint64_t identity_of_file(const char* path);
uint64_t identity_of_open_file(int descriptor);

// From the length and a sample of the contents, which it reads through the kernel. Zero if they cannot be read, or are
// all alike and so tell nothing.
uint64_t identity_of_bytes(uintptr_t address, size_t length);

}  // namespace tenure::hook
