// The errors for an address that is not a live block.
#pragma once

#include "backend/space.hpp"

namespace tenure::pool {

[[noreturn]] void refuse_foreign(backend::Space space, backend::Address address);
[[noreturn]] void refuse_freed(backend::Space space, backend::Address address);
[[noreturn]] void refuse_interior(backend::Space space, backend::Address address, uint64_t offset);
[[noreturn]] void refuse_other_owner(backend::Space space, backend::Address address);

// Prints a misuse that no caller can be told about to standard error: the first few, and then no more.
void complain(std::string_view message) noexcept;

}  // namespace tenure::pool
