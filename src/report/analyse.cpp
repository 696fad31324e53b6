#include "report/analyse.hpp"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "base/text.hpp"
#include "report/current.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/profile.hpp"
#include "report/detectors/spaces.hpp"
#include "report/workers.hpp"

namespace tenure::report {
namespace {

ProcessReport outline(const History& history) {
  const record::ProcessRecording& recording = history.recording();
  ProcessReport process{.process = recording.process,
                        .ending = recording.ending,
                        .duration = recording.duration(),
                        .notices = recording.notices};
  process.fate = recording.fate;
  if (process.fate.how == record::Fate::How::kUnknown && recording.ending == record::Ending::kExited)
    process.fate.how = record::Fate::How::kExit;
  process.is_running = is_running(recording, static_cast<double>(std::time(nullptr)));
  if (const record::Series* attached = history.figure(record::kAttached))
    process.resident_at_attach = history.settled(*attached).bytes;
  process.is_seen_from_outside = history.figure(record::kSeenFromOutside);
  if (const record::Series* resident = history.figure(record::kResident)) {
    std::vector<size_t> samples(recording.times.size());
    std::iota(samples.begin(), samples.end(), 0);
    for (const record::Reading& reading : resident->at(samples)) {
      process.peak_resident_bytes = std::max(process.peak_resident_bytes, reading.bytes);
      process.resident_at_end = reading.bytes;
    }
  }
  process.late_allocations = history.allocations_after_warm_up();
  for (const record::Walk& walk : recording.walks)
    process.pauses.push_back({walk.time, walk.longest_pause, walk.total_pause});
  if (recording.ending == record::Ending::kDamaged) {
    process.notices.push_back(strf("{} is damaged at offset {}. This report covers what comes before.", recording.path,
                                   recording.readable_bytes));
  }
  return process;
}

}  // namespace

Report analyse(const record::Recording& recording, std::span<const std::string> own) {
  Symbolizer symbolizer;
  return analyse(recording, Detail::kFindings, symbolizer, own);
}

Report analyse(const record::Recording& recording, Detail detail, Symbolizer& symbolizer,
               std::span<const std::string> own) {
  Report report{.notices = recording.unreadable};
  for (const record::ProcessRecording& process : recording.processes) {
    const History history(process);
    Sites sites(process, symbolizer, own);
    Analysis analysis{history, sites, report.processes.emplace_back(outline(history))};
    for (const auto detect : {build_accounts, list_holdings, list_scopes, list_model_sets}) detect(analysis);
    if (process.duration() >= kShortestJudgedRun || is_one_of_many_workers(process, recording)) find_leaks(analysis);
    for (const auto detect : {weigh_holders, find_model_copies, find_garbage, find_growth, take_census,
                              account_for_earlier, find_thread_growth, find_idle_caches, find_malloc_retention,
                              add_parts_in_other_spaces, find_incidents, weigh_refusals, find_peak, explain_end}) {
      detect(analysis);
    }
    for (const auto& [series, text] : analysis.remarks) {
      if (!analysis.has_finding_on(series)) analysis.process.notices.push_back(text);
    }
    if (detail == Detail::kStacks) analysis.process.profile = profile_of(analysis);
    for (Finding& finding : analysis.findings) finding.process = report.processes.size() - 1;
    std::ranges::move(analysis.findings, std::back_inserter(report.findings));
  }
  keep_leaks_that_workers_share(report);
  share_pages(recording, report);
  for (Finding& finding : report.findings) finding.advice = advice_for(finding);
  std::ranges::copy(symbolizer.notices(), std::back_inserter(report.notices));
  conclude(report);
  return report;
}

}  // namespace tenure::report
