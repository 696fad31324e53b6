// The memory limit of the container that this process runs in, from cgroup v1 or v2.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tenure {

struct ContainerMemory {
  int version = 0;               // of the cgroup interface: 1 or 2
  uint64_t limit_bytes = 0;      // the lowest among the process's cgroup and its ancestors
  uint64_t used_bytes = 0;       // by everything under that limit, without the page cache
  uint64_t available_bytes = 0;  // the least room under any of the limits, and at most what the machine has free
};

// Nothing if no limit is below the machine's memory. `root` stands in for "/". Zero means this process.
std::optional<ContainerMemory> container_memory(const std::string& root = "", pid_t process = 0);

// The kernel counts the processes that it kills in a cgroup for lack of memory.
class OutOfMemoryKills {
 public:
  // Zero means this process.
  explicit OutOfMemoryKills(pid_t process = 0);
  bool have_happened_since() const { return count() > before_; }

 private:
  uint64_t count() const;

  std::string file_;
  uint64_t before_ = 0;
};

// What this process could still take: the container's room, or else the machine's. Nothing if /proc is unreadable.
std::optional<uint64_t> available_memory(const std::string& root = "");

}  // namespace tenure
