// What a walk needs of the process. Each `require` throws GaveUp.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace tenure::holders {

// Its text is for the user.
struct GaveUp : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns how far the process is from its memory limit. A walk needs some room even if `wanted` is zero.
uint64_t require_room(uint64_t wanted = 0);

// A sandbox or an emulator may fail every read. No pointer would be seen then, and all would seem lost.
bool can_read_memory();
void require_readable_memory();

}  // namespace tenure::holders
