// Ordinary memory, straight from the kernel.
#pragma once

#include <string>

#include "backend/backend.hpp"

namespace tenure::backend {

std::unique_ptr<Backend> make_host_backend();

// The kernel's setting for transparent huge pages: "always", "madvise" or "never". Empty if it has none.
std::string huge_page_mode();
// False if the kernel, or a setting of this process, rules them out.
bool huge_pages_available();

// RAM and swap.
uint64_t host_capacity();
std::optional<uint64_t> host_free_bytes() noexcept;

// Address space is free, unless the process has a limit on it. Then this is a small share of that limit.
uint64_t affordable_address_space(uint64_t wanted);

// The steps of a mapping's life. Addresses and sizes are multiples of 4 KiB.
// Inaccessible and aligned to a huge page; zero on failure.
Address reserve_addresses(uint64_t bytes, bool huge_pages);
bool make_accessible(Address address, uint64_t bytes);
// The range stays accessible, and reads as zeros.
void discard_pages(Address address, uint64_t bytes);
void unreserve_addresses(Address address, uint64_t bytes);

}  // namespace tenure::backend
