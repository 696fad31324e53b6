#include "attach/exit_status.hpp"

#include <sys/ioctl.h>

#include "base/system_calls.hpp"

namespace tenure::attach {
namespace {

// The kernel's pidfd_info, which older headers lack.
struct Information {
  uint64_t mask;
  uint64_t cgroup;
  uint32_t ids[11];
  int32_t status;
};
constexpr uint64_t kHasStatus = 8;
constexpr unsigned long kGetInformation = _IOWR(0xFF, 11, Information);

}  // namespace

ExitStatus::ExitStatus(pid_t pid) : handle_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

std::optional<int> ExitStatus::get() const {
  for (int attempt = 0; attempt < 20; ++attempt, usleep(10'000)) {
    Information information{kHasStatus};
    if (ioctl(handle_.get(), kGetInformation, &information) != 0) break;
    if (information.mask & kHasStatus) return information.status;
  }
  return std::nullopt;
}

}  // namespace tenure::attach
