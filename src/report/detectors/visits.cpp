// What differs where tenure came to a process that was running already.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/holders.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

using record::Reading;
using Span = std::array<size_t, 2>;  // of samples

double rise_of(const record::Series* series, Span span, uint64_t Reading::* field = &Reading::bytes) {
  if (!series) return 0;
  const std::vector<Reading> readings = series->at(span);
  return static_cast<double>(readings.back().*field) - static_cast<double>(readings.front().*field);
}

// Untouched blocks show only in the address space, and what was replaced may lie free in malloc.
bool process_stays_level(const History& history, Span span, double site_rise) {
  constexpr double kLeastMeasurable = 1 * kMiB;
  const double whole = std::max(rise_of(history.figure(record::kResident), span),
                                rise_of(history.figure(record::kAttached), span, &Reading::used_bytes));
  const double in_use = std::max(whole - std::max(0.0, rise_of(history.figure(record::kMallocFree), span)),
                                 rise_of(history.figure(record::kMallocLive), span));
  return site_rise >= kLeastMeasurable && in_use < site_rise / 2;
}

bool as_many_were_released(const History& history, Span span, double site_rise) {
  double made = 0;
  for (const record::Series& series : history.recording().series) {
    if (series.key.subject == record::Subject::kObjects && series.key.accuracy != record::Accuracy::kSampled)
      made += rise_of(&series, span, &Reading::count);
  }
  return std::abs(made - rise_of(history.figure(record::kAttached), span, &Reading::count)) < site_rise / 3;
}

}  // namespace

bool only_replaces_earlier(Analysis& analysis, const Finding& leak) {
  const History& history = analysis.history;
  const std::vector<size_t>& samples = history.wall_samples();
  if (!analysis.process.resident_at_attach || samples.empty() || !leak.scope.empty()) return false;
  // A block looks lost if it was freed through a pointer to `free` from before the attach.
  const bool is_block = leak.containment.level == record::Level::kSystem;
  if (!is_block && !leak.holders.empty() && leak.holders.front().state == record::HolderState::kLost) return false;
  // The agent's own start is in the first part.
  const std::vector<Duration>& times = history.recording().times;
  const Span span{*std::ranges::find_if(samples, [&](size_t one) { return times[one] >= times[samples.back()] / 4; }),
                  samples.back()};
  double bytes = 0;
  double count = 0;
  for (const uint32_t index : leak.series) {
    bytes += rise_of(&history.recording().series[index], span);
    count += rise_of(&history.recording().series[index], span, &Reading::count);
  }
  const bool is_replacing = !is_block && as_many_were_released(history, span, count);
  if (!is_replacing && !(leak.space == "host" && process_stays_level(history, span, bytes))) return false;
  analysis.process.notices.push_back(strf(
      "{}{} has made {} that is still alive, but {}. A longer watch would tell whether that ends.", leak.type,
      leak.site ? " from " + describe(*leak.site) : "", format_size(leak.live_bytes),
      is_replacing ? "as many older objects were released, as by a full cache"
                   : "the process has not grown by that, so it replaces older objects or fills room that was free"));
  return true;
}

void account_for_earlier(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  const record::Series* attached = analysis.history.figure(record::kAttached);
  if (!attached) return;
  const std::vector<Sighting> sightings =
      sightings_of(recording, std::array{static_cast<uint32_t>(attached - recording.series.data())});
  const std::string size = format_size(analysis.process.resident_at_attach);
  if (sightings.empty()) {
    const bool was_asked = std::ranges::count(recording.walks, record::Occasion::kAsked, &record::Walk::occasion) > 0 &&
                           analysis.process.fate.how != record::Fate::How::kLeftRunning;
    return analysis.process.notices.push_back(
        strf("{} was resident before tenure came, and is of unknown origin: it has no line, and its objects are not "
             "counted.{}",
             size, was_asked || has_died(analysis.process) ? "" : " `tenure why` finds who holds it."));
  }
  Finding entry = analysis.describe("", {.type = record::kMallocBlock.name,
                                         .accuracy = record::Accuracy::kSampled,
                                         .containment = record::kMallocBlock.containment()});
  attach(analysis, entry, sightings.back());
  uint64_t known = 0;
  for (const record::Holder& holder : entry.holders) {
    entry.live_count += holder.count;
    entry.live_bytes += holder.bytes;
    known += holder.state == record::HolderState::kUnknown ? 0 : holder.bytes;
  }
  entry.detail = "These are malloc's blocks of any age. Those from before the attach have no line.";
  analysis.process.census.insert(analysis.process.census.begin(), std::move(entry));
  analysis.process.notices.push_back(
      strf("{} was resident before tenure came, and has no line. An owner was found for about {}; the rest is code, "
           "the runtime's own, or of unknown origin.",
           size, format_size(known)));
}

}  // namespace tenure::report
