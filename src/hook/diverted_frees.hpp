// For blocks that are not malloc's, and that the program may give to `free` all the same. It takes no memory.
#pragma once

namespace tenure::hook {

// `release` is to get the diverted blocks. It has no effect if the program's `free` is not the agent's.
void start_diverting_frees(bool (*release)(void* block) noexcept);

// False if that cannot be promised, and the program must then not get the block.
bool divert_free(void* block) noexcept;
// For a block that goes back in another way. It takes any address, and returns whether that was diverted.
bool end_diversion(void* block) noexcept;

// For `free`: true if the block was diverted, and is now released.
bool release_if_diverted(void* block) noexcept;

}  // namespace tenure::hook
