#include "base/proc.hpp"

#include <atomic>
#include <cstdlib>

#include "base/files.hpp"

namespace tenure::proc {

// Threads that race here each find it.
const char* program_path() {
  static constinit std::atomic<const char*> known = nullptr;
  if (!known) known = realpath("/proc/self/exe", nullptr);
  return known ? known.load() : "";
}

// "self" is the main thread, which may have ended.
std::vector<std::string> command_line(size_t most_bytes) {
  const std::string text = read_file("/proc/thread-self/cmdline", most_bytes).value_or("");
  std::vector<std::string> words;
  for (size_t at = 0; at < text.size(); at += words.back().size() + 1) words.emplace_back(text.c_str() + at);
  return words;
}

uint64_t resident_bytes() {
  const std::string pages = read_file("/proc/thread-self/statm").value_or("");
  const size_t second = pages.find(' ');
  if (second == std::string::npos) return 0;
  return std::strtoull(&pages[second], nullptr, 10) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

std::optional<uint64_t> machine_figure(std::string_view key, const std::string& root) {
  return keyed_number(read_file(root + "/proc/meminfo").value_or(""), key);
}

}  // namespace tenure::proc
