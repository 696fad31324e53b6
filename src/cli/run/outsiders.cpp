#include "cli/run/outsiders.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/proc.hpp"
#include "base/text.hpp"
#include "record/format.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// An agent rests until it sees a malloc, also after a fork. That says nothing while the process stays as it is.
constexpr uint64_t kLeastUnseenGrowth = 24 * kMiB;
constexpr Duration kShortestLife = 1500ms;
constexpr int kSearchRestFactor = 600;
constexpr size_t kLongestMap = 16 * kMiB;
constexpr size_t kMostKept = 256;

record::Snapshot snapshot_of(const std::string& status) {
  const auto figure = [&](const char* key) { return record::Reading{.bytes = keyed_number(status, key).value_or(0)}; };
  return {{{{.type = record::kResident}, figure("VmRSS:")},
           {{.type = record::kAnonymous}, figure("RssAnon:")},
           {{.type = record::kSharedMemory}, figure("RssShmem:")},
           {{.type = record::kSeenFromOutside}, {.count = 1}}}};
}

void finish(record::Writer* writer) try {
  if (writer) writer->finish();
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it then reads as cut off
}

}  // namespace

std::string newest_file(const std::string& folder, pid_t pid) {
  std::string newest;
  for (int attempt = 1;; ++attempt) {
    std::string file = strf("{}/{}{}{}", folder, pid, attempt == 1 ? "" : strf("-{}", attempt), record::kFileSuffix);
    if (access(file.c_str(), F_OK) != 0) return newest;
    newest = std::move(file);
  }
}

Outsiders::~Outsiders() {
  for (auto& [pid, descendant] : descendants_) finish(descendant.writer.get());
}

void Outsiders::sample() {
  if (Clock::now() < due_) return;
  if (Clock::now() >= search_due_) {
    const Duration cpu_before = thread_cpu_time();
    for (const pid_t pid : proc::descendants()) descendants_.try_emplace(pid);
    search_due_ = Clock::now() + kSearchRestFactor * (thread_cpu_time() - cpu_before);
  }
  const Duration cpu_before = thread_cpu_time();
  for (auto& [pid, descendant] : descendants_) {
    try {
      sample(pid, descendant);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the disk may have room again next time
    }
  }
  std::erase_if(descendants_, [](auto& entry) {
    if (!entry.second.is_alive) finish(entry.second.writer.get());
    return !entry.second.is_alive;
  });
  due_ = Clock::now() + std::max<Duration>(std::clamp<Duration>((Clock::now() - began_) / 50, 180ms, 2s),
                                           kSearchRestFactor * (thread_cpu_time() - cpu_before));
}

void Outsiders::sample(pid_t pid, Descendant& descendant) {
  const Clock::time_point now = Clock::now();
  record::Snapshot snapshot = snapshot_of(proc::file_of(pid, "status"));
  const uint64_t resident = snapshot.rows.front().reading.bytes;
  descendant.is_alive = resident > 0;
  if (!descendant.is_alive) return;
  if (descendant.writer) return descendant.writer->append(now - descendant.began, snapshot);

  const std::string file = newest_file(folder_, pid);
  std::error_code absent;
  if (const uintmax_t size = file.empty() ? 0 : fs::file_size(file, absent); size != descendant.size) {
    descendant.has_recorded = true;
    descendant.size = size;
    descendant.wrote = now;
    descendant.kept.clear();
  }
  if (descendant.kept.size() == kMostKept) descendant.kept.erase(descendant.kept.begin() + 1);
  if (descendant.kept.empty()) descendant.began = now;
  descendant.kept.emplace_back(now - descendant.began, std::move(snapshot));
  const Duration silence = now - descendant.wrote;
  if (silence < kShortestLife) return;
  // Its map may not be ours to read.
  const std::string maps = proc::file_of(pid, "maps", kLongestMap);
  const bool has_agent = maps.find("libtenure-agent") != std::string::npos;
  if (!has_agent && !maps.empty() && maps.size() < kLongestMap) {
    return start_writing(
        pid, descendant,
        "The agent is not in it, as in a static program or one that was started with a cleared environment.");
  }
  const bool is_writable = (fs::status(file, absent).permissions() & fs::perms::owner_write) != fs::perms::none;
  if (descendant.has_recorded && (file.empty() || !is_writable))
    return start_writing(pid, descendant, "Its own recording stopped.");
  // A sample may take 10 s to come, if they are dear.
  const Duration patience =
      std::max<Duration>(3 * interval_, std::clamp<Duration>((now - descendant.seen) / 4, 3s, 30s));
  const uint64_t resident_before = descendant.kept.front().second.rows.front().reading.bytes;
  if ((file.empty() || silence >= patience) && resident > resident_before + kLeastUnseenGrowth)
    start_writing(pid, descendant, "It grew without recording that.");
}

void Outsiders::start_writing(pid_t pid, Descendant& descendant, const std::string& reason) {
  record::ProcessInfo process = record::this_process();
  process.pid = static_cast<uint32_t>(pid);
  process.parent_pid = static_cast<uint32_t>(keyed_number(proc::file_of(pid, "status"), "PPid:").value_or(0));
  process.start_unix_ms -= static_cast<uint64_t>((Clock::now() - descendant.began) / 1ms);
  process.command = proc::command_line(4096, pid);
  record::make_folders(folder_);
  descendant.writer = std::make_unique<record::Writer>(folder_, process, no_stacks_, record::Writer::kSizeLimit,
                                                       record::Relay(), "outside");
  descendant.kept.front().second.notices.push_back(reason + " Only its size was seen, from outside.");
  for (const auto& [time, snapshot] : std::exchange(descendant.kept, {})) descendant.writer->append(time, snapshot);
}

}  // namespace tenure::cli
