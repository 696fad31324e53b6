// The calls that only Linux or glibc has. Those for reserving memory are in backend/host.hpp.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace tenure::system {

// Straight to the kernel, past every hook. They fail as the C library's do.
long call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) noexcept;
// As the program's own `syscall` would.
long call_through_hooks(long number, long a, long b, long c, long d, long e, long f) noexcept;
bool wakes_a_thread(long number, long second_argument) noexcept;
// Private, zeroed and writable. Null if the system refuses.
void* map_pages(size_t bytes);
void unmap_pages(void* address, size_t bytes);

// A page that reads zero in a forked child, until it is set again. So no lock behind it is ever inherited.
// A thread that sees the result also sees `first_word` in it, and what that points at. Throws std::bad_alloc.
void** allocate_fork_cleared_page(void* first_word = nullptr);

// Whether the word at that address can be read without a fault.
bool is_readable(const void* address);

// Copies from this process's own memory, up to the first byte that cannot be read. Returns how many.
size_t read_memory(uintptr_t address, void* target, size_t bytes);

// Gives whole pages back. They stay accessible, and read as zeros.
bool discard_pages(void* address, size_t bytes);

// Makes malloc give its free pages back.
void trim_malloc();

// Has every running thread of the process pass a memory fence. False where the system forbids that.
bool fence_all_threads();

pid_t thread_id();
bool thread_exists(pid_t thread);

}  // namespace tenure::system
