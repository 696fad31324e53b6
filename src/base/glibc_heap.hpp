// Reads glibc's malloc from outside. Its own figures (mallinfo2) come from walking every free list under the arena's
// lock, which on a fragmented heap stalls the program for a second. These take no lock, and read through the kernel,
// so a heap that changes meanwhile, or is not glibc's, gives no answer and never a fault.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace tenure::glibc_heap {

// Each heap but the first starts at a multiple of this, and is no larger.
inline constexpr uintptr_t kHeapSize = 64 << 20;

// Whether one of those starts here.
bool starts_at(uintptr_t address);

// The bytes of the blocks in use in one heap, with their headers. It gives up once `is_cancelled` says so.
std::optional<uint64_t> bytes_in_use(uintptr_t begin, uintptr_t end, const std::function<bool()>& is_cancelled);

// Calls `visit` with each block in use, in rising order. A block may use one word past `bytes`. When it has to go back,
// it first names an empty block there: what was said of that address and those above is then void. False if the heap
// could not be read to its end.
using BlockVisitor = std::function<void(uintptr_t block, size_t bytes)>;
bool for_each_block(uintptr_t begin, uintptr_t end, const std::function<bool()>& is_cancelled,
                    const BlockVisitor& visit);

// A large block gets a mapping of its own. This is where the run of those that starts at `begin` ends.
uintptr_t end_of_separate_blocks(uintptr_t begin, uintptr_t end, const BlockVisitor& visit = {});

// False where that cannot be proved.
bool is_surely_free(const void* block);

}  // namespace tenure::glibc_heap
