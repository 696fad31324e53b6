// A filter on system calls may kill a process for one that only the agent makes.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include "attach/doors.hpp"
#include "attach/safe_points.hpp"
#include "base/seccomp_filter.hpp"

namespace tenure::attach {
namespace {

// Nothing if they cannot be read. That takes CAP_SYS_ADMIN.
std::optional<bool> do_filters_forbid(const Process& process) {
  if (geteuid() != 0 || keyed_number(proc::status(), "Seccomp:").value_or(0) != 0) return std::nullopt;
  const RemoteMemory memory(process);
  if (!memory) return std::nullopt;
  std::optional<bool> forbid;
  with_safe_thread(process, memory, 0, [&](const BorrowedThread& thread) {
    std::vector<sock_filter> steps(BPF_MAXINSNS);
    for (long index = 0; !forbid; ++index) {
      const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread.id(), index, steps.data());
      if (length < 0 && errno != ENOENT) return;
      const sock_fprog program{static_cast<unsigned short>(length), steps.data()};
      if (length < 0 || filter_forbids_visit(&program)) forbid = length >= 0;
    }
  });
  return forbid;
}

}  // namespace

void check_filters(const Process& process) {
  const std::string status = process.file("status");
  const uint64_t mode = keyed_number(status, "Seccomp:").value_or(0);
  if (mode == SECCOMP_MODE_DISABLED) return;
  const std::optional<bool> forbid = mode == SECCOMP_MODE_STRICT ? true : do_filters_forbid(process);
  if (forbid == true)
    process.refuse("its filter on system calls forbids some that the agent needs. Run it without that filter");
  // A container's own filter, which the command shares or which is the only one, fails calls and kills for none.
  const uint64_t of_container = std::max<uint64_t>(keyed_number(proc::status(), "Seccomp_filters:").value_or(0),
                                                   process.shares_our_files() ? 0 : 1);
  if (!forbid && keyed_number(status, "Seccomp_filters:").value_or(0) > of_container) {
    process.refuse(
        "it has a filter on system calls, which might kill it for one of the agent's. Run tenure as root "
        "on the host, where it can read that filter");
  }
}

}  // namespace tenure::attach
