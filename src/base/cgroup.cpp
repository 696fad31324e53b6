#include "base/cgroup.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

namespace tenure {
namespace {

// v1 writes "no limit" as a number just under 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 62;

struct Hierarchy {
  int version;
  std::string mount_point;
  std::string below;  // the process's cgroup under the mount point: empty, or starting with '/'
};

bool lists_memory(std::string_view names) { return std::ranges::count(split_at(names, ','), "memory") > 0; }

// mountinfo writes spaces and backslashes as three octal digits.
std::string unescaped(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    uint8_t code = 0;
    const char* digits = field.data() + at + 1;
    const bool escape =
        field[at] == '\\' && at + 3 < field.size() && std::from_chars(digits, digits + 3, code, 8).ptr == digits + 3;
    text += escape ? static_cast<char>(code) : field[at];
    if (escape) at += 3;
  }
  return text;
}

std::optional<Hierarchy> find_hierarchy(const std::string& root, pid_t process) {
  const std::string memberships =
      read_file(root + (process ? proc::path_of(process, "cgroup") : "/proc/self/cgroup")).value_or("");
  int version = 0;
  std::string path;
  for (const std::string_view line : split_at(memberships, '\n')) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    // A hybrid host mounts v2 as well, but keeps memory on v1.
    const bool v1 = lists_memory(line.substr(first + 1, second - first - 1));
    if (!v1 && (version == 1 || !line.starts_with("0::"))) continue;
    version = v1 ? 1 : 2;
    path = line.substr(second + 1);
  }
  if (version == 0) return std::nullopt;

  const std::string mounts = read_file(root + "/proc/self/mountinfo", size_t{16} << 20).value_or("");
  std::optional<Hierarchy> fallback;
  for (const std::string_view line : split_at(mounts, '\n')) {
    const std::vector<std::string_view> fields = split_at(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    if (version == 2 ? dash[1] != "cgroup2" : dash[1] != "cgroup" || !lists_memory(dash[3])) continue;
    const std::string mounted = fields[3] == "/" ? "" : unescaped(fields[3]);
    fallback = Hierarchy{version, root + unescaped(fields[4]), ""};
    if (!(path + "/").starts_with(mounted + "/") || path.starts_with("/..")) continue;
    if (path != "/") fallback->below = path.substr(mounted.size());
    break;
  }
  return fallback;
}

uint64_t number_in(const std::string& path, uint64_t otherwise) {
  const std::string text = read_file(path).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

ContainerMemory read_level(int version, const std::string& folder) {
  const bool v1 = version == 1;
  const std::string stat = read_file(folder + "/memory.stat").value_or("");
  // Past memory.high the kernel stalls a process that has nothing to give back, which is as good as an end.
  const uint64_t limit = std::min({number_in(folder + (v1 ? "/memory.limit_in_bytes" : "/memory.max"), kNoLimit),
                                   number_in(folder + "/memory.high", kNoLimit),
                                   keyed_number(stat, "hierarchical_memory_limit").value_or(kNoLimit)});
  const uint64_t usage = number_in(folder + (v1 ? "/memory.usage_in_bytes" : "/memory.current"), 0);
  // Not "file", which includes tmpfs and shared memory: the kernel cannot drop those.
  const uint64_t cache = keyed_number(stat, v1 ? "total_inactive_file" : "inactive_file").value_or(0) +
                         keyed_number(stat, v1 ? "total_active_file" : "active_file").value_or(0);
  const uint64_t used = saturating_sub(usage, cache);
  return {version, limit, used, saturating_sub(limit, used)};
}

}  // namespace

std::optional<ContainerMemory> container_memory(const std::string& root, pid_t process) {
  const std::optional<Hierarchy> hierarchy = find_hierarchy(root, process);
  if (!hierarchy) return std::nullopt;
  const uint64_t machine = proc::machine_figure("MemTotal:", root).value_or(kNoLimit);
  uint64_t available = proc::machine_figure("MemAvailable:", root).value_or(kNoLimit);
  std::optional<ContainerMemory> tightest;
  for (std::string below = hierarchy->below;; below.resize(below.rfind('/'))) {
    const ContainerMemory level = read_level(hierarchy->version, hierarchy->mount_point + below);
    if (level.limit_bytes < machine) {
      available = std::min(available, level.available_bytes);
      if (!tightest || level.limit_bytes <= tightest->limit_bytes) tightest = level;
    }
    if (below.find('/') == std::string::npos) break;
  }
  if (tightest) tightest->available_bytes = available;
  return tightest;
}

OutOfMemoryKills::OutOfMemoryKills(pid_t process) {
  const std::optional<Hierarchy> hierarchy = find_hierarchy("", process);
  if (!hierarchy) return;
  file_ =
      hierarchy->mount_point + hierarchy->below + (hierarchy->version == 1 ? "/memory.oom_control" : "/memory.events");
  before_ = count();
}

uint64_t OutOfMemoryKills::count() const { return keyed_number(read_file(file_).value_or(""), "oom_kill").value_or(0); }

std::optional<uint64_t> available_memory(const std::string& root) {
  if (const std::optional<ContainerMemory> container = container_memory(root)) return container->available_bytes;
  return proc::machine_figure("MemAvailable:", root);
}

}  // namespace tenure
