#include "report/workers.hpp"

#include <algorithm>
#include <map>
#include <set>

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

// The last moment at which the most processes ran together, and none of them had begun to exit.
Duration busiest_moment(const record::Recording& recording) {
  std::vector<std::pair<Duration, int>> events;
  for (const ProcessRecording& process : recording.processes) {
    if (process.times.empty()) continue;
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
  const Duration moment = recording.processes.size() > 1 ? busiest_moment(recording) : Duration{};
  for (size_t at = 0; at < report.processes.size(); ++at) {
    const ProcessRecording& process = recording.processes[at];
    uint64_t& share = report.processes[at].proportional_bytes = report.processes[at].resident_bytes;
    const History history(process);
    const record::Series* proportional = history.figure(record::kProportional);
    const record::Series* resident = history.figure(record::kSurveyedResident);
    if (!proportional || !resident || recording.processes.size() == 1) continue;
    // What it shared then, it is taken to share still.
    const auto after = std::ranges::upper_bound(process.times, moment - start_of(process)) - process.times.begin();
    const size_t settled = history.settled_samples(1).back();
    const std::array sample{after == 0 ? settled : std::min(static_cast<size_t>(after - 1), settled)};
    const uint64_t own = proportional->at(sample).back().bytes;
    const uint64_t all = resident->at(sample).back().bytes;
    if (own && own < all) share -= std::min(share, all - own);
  }
}

}  // namespace tenure::report
