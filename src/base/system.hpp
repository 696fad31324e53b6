// The calls that only Linux or glibc has. Those for reserving memory are in backend/host.hpp.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace tenure::system {

// Straight to the kernel, past every hook. They fail as the C library's do.
void* map(void* hint, size_t bytes, int protection, int flags, int file, off_t offset);
int unmap(void* address, size_t bytes);
void* remap(void* address, size_t old_bytes, size_t bytes, int flags, void* target);
int unshare(int flags);
int enter_namespace(int descriptor, int kind);

// A page that reads zero in a forked child, until it is set again. So no lock behind it is ever inherited.
// Throws std::bad_alloc.
void** allocate_fork_cleared_page();

// Whether the word at that address can be read without a fault.
bool is_readable(const void* address);

// Gives whole pages back. They stay accessible, and read as zeros.
bool discard_pages(void* address, size_t bytes);

// Makes malloc give its free pages back.
void trim_malloc();

// Has every running thread of the process pass a memory fence. False where the system forbids that.
bool fence_all_threads();

pid_t thread_id();
bool thread_exists(pid_t thread);

}  // namespace tenure::system
