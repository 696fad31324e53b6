// How a process's memory ran out, or when it will.
#include <algorithm>

#include "base/text.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/spaces.hpp"

namespace tenure::report {
namespace {

// A forecast holds if the leak keeps its pace to within this share.
constexpr double kPaceTolerance = 0.15;
constexpr Duration kRecovery = std::chrono::seconds(3);

// The time of the last sample at which that field changed.
Duration last_change(const History& history, const record::Series& series, uint64_t record::Reading::* field) {
  const std::vector<size_t> samples = history.settled_samples(SIZE_MAX);
  const std::vector<record::Reading> readings = series.at(samples);
  size_t at = readings.size() - 1;
  while (at > 0 && readings[at - 1].*field == readings.back().*field) --at;
  return history.recording().times[samples[at]];
}

// How fast the room shrank over the later half. That includes what the leak wastes, and is not sampled.
std::optional<double> pace_of(const History& history, const record::Series& room) {
  const std::vector<size_t>& samples = history.wall_samples();
  const std::vector<record::Reading> readings = room.at(samples);
  std::vector<std::pair<double, double>> surveys;  // seconds, bytes
  for (size_t at = 1; at < samples.size(); ++at) {
    if (readings[at].bytes != readings[at - 1].bytes && readings[at].limit_bytes == readings.back().limit_bytes)
      surveys.emplace_back(to_seconds(history.recording().times[samples[at]]), readings[at].bytes);
  }
  if (surveys.size() < 3) return std::nullopt;
  const auto is_early = [&](const auto& one) { return one.first < surveys.back().first / 2; };
  const auto& [time, bytes] = *std::min(std::ranges::find_if_not(surveys, is_early), surveys.end() - 3);
  return (bytes - surveys.back().second) / (surveys.back().first - time);
}

// A spike follows a level that has lasted. A load has none before it, or makes a model.
bool is_load(const Analysis& analysis, const Finding& peak) {
  const record::ProcessRecording& recording = analysis.history.recording();
  if (std::ranges::any_of(peak.series, [&](uint32_t series) { return recording.series[series].key.model != 0; }))
    return true;
  const std::vector<size_t>& samples = analysis.history.wall_samples();
  const std::vector<record::Reading> levels = analysis.history.figure(record::kResident)->at(samples);
  size_t since = 0;
  for (size_t at = 0; at < samples.size() && levels[at].bytes < levels.back().bytes / 10 * 9; ++at) {
    if (levels[at].bytes > levels[since].bytes + levels.back().bytes / 50) since = at;
    if (recording.times[samples[at]] - recording.times[samples[since]] >= std::chrono::seconds(1)) return false;
  }
  return true;
}

Cause cause_of(const Analysis& analysis) {
  uint64_t leaked = 0;
  for (const Finding& one : analysis.findings) {
    if ((one.kind == kLeak || one.kind == kGrowing) && is_in_host_memory(analysis.history.recording(), one.space))
      leaked += one.live_bytes;
  }
  if (leaked && leaked >= analysis.process.resident_at_end / 3) return Cause::kLeaking;
  if (std::ranges::count(analysis.findings, kOutOfMemory, &Finding::kind)) return Cause::kRefusal;
  const auto peak = std::ranges::find(analysis.findings, kPeak, &Finding::kind);
  if (peak == analysis.findings.end() ||
      analysis.process.resident_at_end < analysis.process.peak_resident_bytes / 10 * 8)
    return Cause::kUnknown;
  return is_load(analysis, *peak) ? Cause::kLoad : Cause::kSpike;
}

}  // namespace

void weigh_refusals(Analysis& analysis) {
  const record::Series* refusals = analysis.history.figure(record::kRefusals);
  const record::Fate& fate = analysis.process.fate;
  if (!refusals || analysis.history.recording().times.empty()) return;
  const bool has_succeeded = fate.how == record::Fate::How::kExit && fate.number == 0;
  const Duration since = analysis.process.duration - last_change(analysis.history, *refusals, &record::Reading::count);
  if (!has_succeeded && (since < kRecovery || analysis.history.settled(*refusals).count == 0)) return;
  std::erase_if(analysis.findings, [&](const Finding& one) {
    if (one.kind != kOutOfMemory || one.containment.level != record::Level::kSystem) return false;
    analysis.process.notices.push_back(strf("{} refused {}{}, and the program carried on.", one.type,
                                            format_size(one.live_bytes), one.site ? " to " + describe(*one.site) : ""));
    return true;
  });
}

void explain_end(Analysis& analysis) {
  ProcessReport& process = analysis.process;
  if (has_died(process)) process.cause = cause_of(analysis);
  const record::Series* room = analysis.history.figure(record::kRoom);
  if (!room || analysis.history.recording().times.empty()) return;
  const record::Reading reading = analysis.history.settled(*room);
  process.limit_bytes = reading.limit_bytes;
  double pace = 0;
  for (const Finding& one : analysis.findings) {
    if ((one.kind == kLeak || one.kind == kGrowing) && is_in_host_memory(analysis.history.recording(), one.space) &&
        one.borrowed_bytes < one.live_bytes)
      pace += one.bytes_per_second;
  }
  if (pace <= 0 || !reading.limit_bytes || has_died(process)) return;
  // Where the two disagree widely, something else came or went.
  if (const double seen = pace_of(analysis.history, *room).value_or(0); seen > pace / 2 && seen < pace * 3) pace = seen;
  const Duration now = analysis.history.recording().times[analysis.history.settled_samples(1).back()];
  const double stale = to_seconds(now - last_change(analysis.history, *room, &record::Reading::bytes));
  const double seconds = std::clamp(static_cast<double>(reading.bytes) / pace - stale, 0.0, 1e9);
  process.seconds_to_limit = {seconds / (1 + kPaceTolerance), seconds / (1 - kPaceTolerance)};
}

}  // namespace tenure::report
