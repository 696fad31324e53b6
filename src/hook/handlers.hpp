// Tells, without throwing, whether a library would catch an exception on one of its own threads.
#pragma once

namespace tenure::hook {

// For a thread that the library started at `thread_start`. True if a std::runtime_error would meet a handler for its
// type between that function and the first of another module. A handler for everything does not count, since a place
// that ends the process looks the same.
bool has_handler_below(const void* thread_start) noexcept;

}  // namespace tenure::hook
