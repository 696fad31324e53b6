#include "record/process_info.hpp"

#include <sys/utsname.h>

#include <chrono>

#include "base/files.hpp"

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
  const std::string arguments = read_file("/proc/thread-self/cmdline", kMaxCommandLength).value_or("");
  for (size_t at = 0; at < arguments.size(); at += info.command.back().size() + 1) {
    info.command.emplace_back(arguments.c_str() + at);
  }
  return info;
}

}  // namespace tenure::record
