#include "report/report.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "report/detectors.hpp"
#include "report/owners.hpp"
#include "report/profile.hpp"

namespace tenure::report {
namespace {

ProcessReport outline(const History& history) {
  const record::ProcessRecording& recording = history.recording();
  ProcessReport process{.process = recording.process,
                        .ending = recording.ending,
                        .duration = recording.duration(),
                        .notices = recording.notices};
  if (const record::Series* resident = history.figure(record::kResident)) {
    std::vector<size_t> samples(recording.times.size());
    std::iota(samples.begin(), samples.end(), 0);
    for (const record::Reading& reading : resident->at(samples)) {
      process.peak_resident_bytes = std::max(process.peak_resident_bytes, reading.bytes);
    }
  }
  if (recording.ending == record::Ending::kDamaged) {
    process.notices.push_back(strf("{} is damaged at offset {}. This report covers what comes before.", recording.path,
                                   recording.readable_bytes));
  }
  return process;
}

// Faults that crash, then what keeps growing, then other faults, then what merely sits idle.
auto importance(const Finding& finding) {
  const bool crashes = finding.kind == kDoubleRelease || finding.kind == kReleaseInUse;
  const bool grows = finding.bytes_per_second > 0 || finding.count_per_second > 0;
  const int rank = crashes ? 4 : grows ? 3 : finding.kind == kOutOfMemory ? 2 : !is_retention(finding);
  return std::tuple(rank, finding.live_bytes - finding.borrowed_bytes, finding.live_bytes, finding.live_count);
}

Verdict verdict_of(const Report& report) {
  // A short run can only have the leaks that a garbage collector found, and those need no trend.
  if (std::ranges::count(report.findings, kLeak, &Finding::kind)) return Verdict::kLeaking;
  const auto judged = [](const ProcessReport& process) { return process.duration >= kShortestJudgedRun; };
  if (std::ranges::none_of(report.processes, judged)) return Verdict::kTooShort;
  return std::ranges::any_of(report.findings, is_retention) ? Verdict::kRetained : Verdict::kSteady;
}

}  // namespace

Finding& Analysis::add(const char* kind, const record::SeriesKey& key) {
  auto [site, stack] = sites.copy_of(key.stack);
  return findings.emplace_back(Finding{.kind = kind,
                                       .pid = process.process.pid,
                                       .type = key.type,
                                       .space = key.space,
                                       .scope = key.scope,
                                       .accuracy = key.accuracy,
                                       .origin = key.origin,
                                       .containment = containment_of(key),
                                       .site = std::move(site),
                                       .stack = std::move(stack)});
}

Report analyse(const record::Recording& recording) {
  Symbolizer symbolizer;
  return analyse(recording, Detail::kFindings, symbolizer);
}

Report analyse(const record::Recording& recording, Detail detail, Symbolizer& symbolizer) {
  Report report{.notices = recording.unreadable};
  for (const record::ProcessRecording& process : recording.processes) {
    const History history(process);
    Sites sites(process, symbolizer);
    Analysis analysis{history, sites, report.processes.emplace_back(outline(history))};
    for (const auto detect : {build_accounts, list_holdings, list_scopes, find_leaks, find_thread_growth,
                              find_idle_caches, find_malloc_retention, find_incidents}) {
      detect(analysis);
    }
    if (detail == Detail::kStacks) analysis.process.profile = profile_of(analysis);
    for (Finding& finding : analysis.findings) finding.process = report.processes.size() - 1;
    std::ranges::move(analysis.findings, std::back_inserter(report.findings));
  }
  for (Finding& finding : report.findings) finding.advice = advice_for(finding);
  std::ranges::copy(symbolizer.notices(), std::back_inserter(report.notices));
  conclude(report);
  return report;
}

void conclude(Report& report) {
  std::ranges::stable_sort(report.findings, std::greater{}, importance);
  report.verdict = verdict_of(report);
}

bool is_retention(const Finding& finding) { return finding.kind == kEngineCache || finding.kind == kMallocRetention; }

const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"leak", "retained", "steady", "too-short"};
  return kNames[static_cast<size_t>(verdict)];
}

const char* name_of(record::Accuracy accuracy) {
  using enum record::Accuracy;
  return accuracy == kExact ? "exact" : accuracy == kDeclared ? "declared" : "sampled";
}

}  // namespace tenure::report
