// Memory for the recorder's thread. Its first malloc would make glibc reserve 64 MiB of address space for an arena,
// which a host with a limit would then lack. The libraries' `new` and `delete` (src/base/guest/) come here first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenure::own_heap {

// While one exists, its thread allocates here. There is one at a time.
class User {
 public:
  User();
  User(const User&) = delete;
  ~User();
};

// For a forked child, which lacks that thread.
void forget_user();

struct Chunk {
  uintptr_t begin, end;
};
std::span<const Chunk> chunks();

bool serves_this_thread();
// Null if the system refuses.
void* allocate(size_t bytes);
// Any thread may free. False if the block is not from here.
bool free(void* block);

}  // namespace tenure::own_heap
