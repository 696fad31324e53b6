#include "report/report.hpp"

#include <algorithm>
#include <csignal>

#include "base/sorting.hpp"

namespace tenure::report {
namespace {

// Faults that crash, then what keeps growing, then other faults, then what merely sits idle.
auto importance(const Finding& finding) {
  const bool crashes = finding.kind == kDoubleRelease || finding.kind == kReleaseInUse;
  const bool grows =
      !is_harmless(finding) && (finding.kind == kLeak || finding.bytes_per_second > 0 || finding.count_per_second > 0);
  const int rank = crashes                        ? 5
                   : grows                        ? 4
                   : finding.kind == kOutOfMemory ? 3
                                                  : !is_retention(finding) + !is_harmless(finding);
  return std::tuple(rank, finding.live_bytes - finding.borrowed_bytes, finding.live_bytes, finding.live_count);
}

Verdict verdict_of(const Report& report) {
  // A short run can only have the leaks that a garbage collector found, and those need no trend.
  if (std::ranges::count(report.findings, kLeak, &Finding::kind)) return Verdict::kLeaking;
  if (std::ranges::count(report.findings, kGrowing, &Finding::kind)) return Verdict::kRising;
  const auto judged = [](const ProcessReport& process) { return process.duration >= kShortestJudgedRun; };
  if (std::ranges::none_of(report.processes, judged) || unwatched_process(report)) return Verdict::kTooShort;
  return std::ranges::any_of(report.findings, is_retention) ? Verdict::kRetained : Verdict::kSteady;
}

}  // namespace

void conclude(Report& report) {
  sort_stably(report.findings, std::greater{}, importance);
  report.verdict = verdict_of(report);
}

bool is_retention(const Finding& finding) { return finding.kind == kEngineCache || finding.kind == kMallocRetention; }

bool is_harmless(const Finding& finding) {
  return is_retention(finding) || finding.kind == kUncollected || finding.kind == kFilling || finding.kind == kPeak ||
         finding.kind == kInUse;
}

bool has_died(const ProcessReport& process) {
  constexpr uint32_t kDeadly[] = {SIGKILL, SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGTRAP};
  return process.fate.how == record::Fate::How::kKilledForMemory || process.fate.how == record::Fate::How::kGone ||
         (process.fate.how == record::Fate::How::kSignal && std::ranges::count(kDeadly, process.fate.number));
}

uint64_t total_bytes(const Report& report) {
  uint64_t total = 0;
  for (const ProcessReport& process : report.processes) total += process.proportional_bytes;
  return total;
}

const ProcessReport* unwatched_process(const Report& report) {
  uint64_t largest = 0;
  for (const ProcessReport& process : report.processes) largest = std::max(largest, process.peak_resident_bytes);
  const auto found = std::ranges::find_if(report.processes, [&](const ProcessReport& process) {
    return process.is_seen_from_outside && process.peak_resident_bytes >= largest / 10;
  });
  return found == report.processes.end() ? nullptr : &*found;
}

Language language_of(const Finding& finding) {
  if (finding.site) return finding.site->language;
  const auto managed =
      std::ranges::find_if(finding.stack, [](const Frame& frame) { return frame.language != Language::kNative; });
  return managed == finding.stack.end() ? Language::kNative : managed->language;
}

const char* name_of(record::HolderState state) {
  constexpr const char* kNames[] = {"unknown", "held", "uncollected", "lost"};
  return kNames[static_cast<size_t>(state)];
}

const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"leak", "growing", "retained", "steady", "too-short"};
  return kNames[static_cast<size_t>(verdict)];
}

const char* name_of(record::Accuracy accuracy) {
  using enum record::Accuracy;
  return accuracy == kExact ? "exact" : accuracy == kDeclared ? "declared" : "sampled";
}

}  // namespace tenure::report
