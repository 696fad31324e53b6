#include "record/process_info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>

#include "base/proc.hpp"

namespace tenure::record {

ProcessInfo this_process() {
  constexpr size_t kMaxCommandLength = 4096;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  ProcessInfo info{
      .pid = static_cast<uint32_t>(getpid()),
      .parent_pid = static_cast<uint32_t>(getppid()),
      .start_unix_ms = static_cast<uint64_t>(std::chrono::duration_cast<std::chrono::milliseconds>(now).count()),
      .tenure_version = TENURE_VERSION};
  if (utsname names{}; uname(&names) == 0) info.host = names.nodename;
  info.command = proc::command_line(kMaxCommandLength);
  return info;
}

}  // namespace tenure::record
