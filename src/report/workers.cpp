#include "report/workers.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/arithmetic.hpp"
#include "report/merge.hpp"
#include "report/series/history.hpp"

namespace tenure::report {
namespace {

using record::ProcessRecording;

constexpr Duration kShortestWorker = std::chrono::milliseconds(700);
constexpr ptrdiff_t kFewestWorkers = 3;

Duration start_of(const ProcessRecording& process) {
  // A damaged one must not overflow.
  constexpr uint64_t kLatest = uint64_t{1} << 42;
  return std::chrono::milliseconds(std::min(process.process.start_unix_ms, kLatest));
}

// For each process, whether it runs its parent's command.
std::vector<bool> find_forks(const record::Recording& recording) {
  std::set<std::tuple<std::string_view, uint32_t, std::vector<std::string>>> all;
  for (const ProcessRecording& one : recording.processes)
    all.emplace(one.process.host, one.process.pid, one.process.command);
  std::vector<bool> forks;
  forks.reserve(recording.processes.size());
  for (const ProcessRecording& one : recording.processes)
    forks.push_back(!one.process.command.empty() &&
                    all.contains({one.process.host, one.process.parent_pid, one.process.command}));
  return forks;
}

// The last moment at which the most processes ran together, and none of them had begun to exit.
Duration busiest_moment(const record::Recording& recording, const std::vector<bool>& left_out) {
  std::vector<std::pair<Duration, int>> events;
  for (size_t at = 0; at < recording.processes.size(); ++at) {
    const ProcessRecording& process = recording.processes[at];
    if (process.times.empty() || left_out[at]) continue;
    events.emplace_back(start_of(process), -1);
    events.emplace_back(start_of(process) + process.times[History(process).settled_samples(1).back()], 1);
  }
  std::ranges::sort(events);
  std::pair<int, Duration> busiest;
  for (int running = 0; const auto& [time, ends] : events) {
    if (ends > 0) busiest = std::max(busiest, {running, time});
    running -= ends;
  }
  return busiest.second;
}

// A process as its survey shows it at one moment, or else before its exit.
class Sharer {
 public:
  Sharer(const ProcessRecording& process, Duration moment) : process_(process) {
    if (process.times.empty()) return;
    const History history(process);
    proportional_ = history.figure(record::kProportional);
    const size_t settled = history.settled_samples(1).back();
    end_ = time_of(settled);
    sample_ = std::min(sample_at(moment).value_or(settled), settled);
    if (const uint64_t own = bytes_at(proportional_, sample_))
      saving_ = saturating_sub(bytes_at(history.figure(record::kSurveyedResident), sample_), own);
  }

  // The part of its resident bytes that counts towards others.
  uint64_t saving() const { return saving_; }

  bool runs_at(Duration time) const { return start_of(process_) <= time && time <= end_; }

  // Samples repeat the latest survey, and a fork changes what the next one finds.
  bool was_surveyed_beside(const Sharer& child) const {
    if (!bytes_at(proportional_, sample_) || !child.runs_at(time_of(sample_))) return false;
    const std::optional<size_t> before = sample_at(start_of(child.process_));
    return !before || bytes_at(proportional_, *before) != bytes_at(proportional_, sample_);
  }

 private:
  static uint64_t bytes_at(const record::Series* series, size_t sample) {
    return series ? series->at(std::array{sample}).back().bytes : 0;
  }

  Duration time_of(size_t sample) const { return start_of(process_) + process_.times[sample]; }

  std::optional<size_t> sample_at(Duration time) const {
    const auto after = std::ranges::upper_bound(process_.times, time - start_of(process_)) - process_.times.begin();
    return after ? std::optional(static_cast<size_t>(after - 1)) : std::nullopt;
  }

  const ProcessRecording& process_;
  const record::Series* proportional_ = nullptr;
  size_t sample_ = 0;
  Duration end_ = Duration::min();
  uint64_t saving_ = 0;
};

}  // namespace

bool is_one_of_many_workers(const ProcessRecording& process, const record::Recording& recording) {
  const auto is_like_it = [&](const ProcessRecording& other) {
    return other.duration() >= kShortestWorker && other.process.command == process.process.command;
  };
  return is_like_it(process) && std::ranges::count_if(recording.processes, is_like_it) >= kFewestWorkers;
}

void keep_leaks_that_workers_share(Report& report) {
  std::map<std::string, std::set<size_t>> processes_by_site;
  for (const Finding& finding : report.findings) processes_by_site[site_key(finding)].insert(finding.process);
  std::erase_if(report.findings, [&](const Finding& finding) {
    return finding.kind == kLeak && !finding.series.empty() &&
           report.processes[finding.process].duration < kShortestJudgedRun &&
           std::ssize(processes_by_site[site_key(finding)]) < kFewestWorkers;
  });
}

void share_pages(const record::Recording& recording, Report& report) {
  for (ProcessReport& process : report.processes) process.proportional_bytes = process.resident_bytes;
  if (recording.processes.size() < 2) return;
  const std::vector<bool> is_fork = find_forks(recording);
  // Such a one still has its parent's pages, and its parent's survey of them.
  std::vector<bool> is_brief = is_fork;
  for (size_t at = 0; at < is_brief.size(); ++at)
    is_brief[at] = is_fork[at] && recording.processes[at].duration() < kShortestWorker;
  const Duration moment = busiest_moment(recording, is_brief);
  std::vector<Sharer> sharers;
  std::map<std::pair<std::string_view, uint32_t>, std::vector<size_t>> children;  // that ran then, by host and parent
  for (const ProcessRecording& process : recording.processes) {
    if (sharers.emplace_back(process, moment).runs_at(moment))
      children[{process.process.host, process.process.parent_pid}].push_back(sharers.size() - 1);
  }
  for (size_t at = 0; at < report.processes.size(); ++at) {
    const record::ProcessInfo& process = recording.processes[at].process;
    uint64_t& share = report.processes[at].proportional_bytes;
    // Workers that take over from each other, as a data loader's do in each epoch, never held their memory together.
    if (is_brief[at] || (is_fork[at] && !sharers[at].runs_at(moment))) share = 0;
    // What it shared then, it is taken to share still.
    share = saturating_sub(share, sharers[at].saving());
    // A parent that only waits is not surveyed again. Pages that all of them share save each the same, and the parent
    // keeps its own part of those.
    const std::vector<size_t>& own = children[{process.host, process.pid}];
    uint64_t saving = 0;
    for (const size_t child : own) {
      if (!sharers[at].was_surveyed_beside(sharers[child])) saving = std::max(saving, sharers[child].saving());
    }
    if (saving)
      share =
          std::min(share, std::max(saturating_sub(report.processes[at].resident_bytes, saving), saving / own.size()));
  }
  // What it shared with those that were left out is its own again.
  ProcessReport& largest = *std::ranges::max_element(report.processes, {}, &ProcessReport::resident_bytes);
  largest.proportional_bytes += saturating_sub(largest.resident_bytes, total_bytes(report));
}

}  // namespace tenure::report
