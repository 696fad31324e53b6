#include "holders/preconditions.hpp"

#include <algorithm>

#include "base/cgroup.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::holders {

uint64_t require_room(uint64_t wanted) {
  constexpr uint64_t kLeastRoom = 64 * kMiB;
  const uint64_t room = available_memory().value_or(UINT64_MAX);
  if (room < std::max(kLeastRoom, wanted))
    throw GaveUp(strf("The walk was skipped, since the process is within {} of its memory limit.", format_size(room)));
  return room;
}

bool can_read_memory() {
  const uintptr_t word = 0;
  uintptr_t copy = 0;
  return system::read_memory(reinterpret_cast<uintptr_t>(&word), &copy, sizeof copy) != 0;
}

void require_readable_memory() {
  if (!can_read_memory())
    throw GaveUp("The process may not read its own memory: the system denies it process_vm_writev.");
}

}  // namespace tenure::holders
