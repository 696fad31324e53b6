// Memory that rose well above its usual level, whether it fell again, stayed, or ended the process.
#include <algorithm>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/detectors/detectors.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

using record::Reading;

constexpr uint64_t kLeastExcess = 64 * kMiB;
constexpr size_t kMostPeakSites = 3;

struct Contribution {
  const SiteGroup* group;
  Reading excess;
  uint64_t at_end;
};

// The level that it was above for three quarters of the time.
uint64_t usual_of(std::vector<Reading> readings) {
  const auto quartile = readings.begin() + std::ssize(readings) / 4;
  std::ranges::nth_element(readings, quartile, {}, &Reading::bytes);
  return quartile->bytes;
}

// A model, or a driver's kernels, that were loaded and stay are no peak. What another finding has needs no second.
bool is_told_elsewhere(const Analysis& analysis, const Contribution& one) {
  const record::ProcessRecording& recording = analysis.history.recording();
  const record::SeriesKey& key = key_of(*one.group);
  const std::optional<Frame> site = analysis.sites.site_of(key.stack);
  const auto tells = [&](const Finding& finding) {
    return finding.kind != kMallocRetention && site && finding.site == site;
  };
  const auto is_model_there = [&](const SiteGroup& other) {
    return key_of(other).model && analysis.sites.site_of(key_of(other).stack) == site;
  };
  return analysis.has_finding_on(indices_of(recording, *one.group)) || std::ranges::any_of(analysis.findings, tells) ||
         (!has_died(analysis.process) && one.at_end >= one.excess.bytes / 2 &&
          (is_drivers_own(recording, key.stack) || std::ranges::any_of(analysis.groups, is_model_there)));
}

}  // namespace

void find_peak(Analysis& analysis) {
  const History& history = analysis.history;
  const record::ProcessRecording& recording = history.recording();
  const record::Series* resident = history.figure(record::kResident);
  if (!resident || history.wall_samples().empty()) return;
  const std::vector<size_t> all = history.settled_samples(SIZE_MAX);
  const std::vector<Reading> levels = resident->at(all);
  const auto top = static_cast<size_t>(std::ranges::max_element(levels, {}, &Reading::bytes) - levels.begin());
  const uint64_t peak = levels[top].bytes;
  const uint64_t usual = usual_of(resident->at(history.wall_samples()));
  if (peak < usual + (has_died(analysis.process) ? kLeastExcess / 2 : std::max(kLeastExcess, usual / 2))) return;
  const auto explains = [&](const Finding& one) {
    return !is_retention(one) && one.kind != kOutOfMemory && one.live_bytes >= (peak - usual) / 2;
  };
  if (std::ranges::any_of(analysis.findings, explains)) return;

  // Resident memory may reach its top only after the blocks that raised it were freed.
  std::vector<size_t> high;
  std::ranges::copy_if(all, std::back_inserter(high),
                       [&](size_t at) { return levels[at].bytes >= usual + (peak - usual) / 2; });
  // Blocks that were never touched are no part of a peak, which may be of a model's mapped file.
  const record::Series* anonymous = history.figure(record::kAnonymous);
  const uint64_t anonymous_peak = anonymous ? std::ranges::max(anonymous->at(high), {}, &Reading::bytes).bytes : 0;
  const bool is_of_files =
      anonymous_peak &&
      saturating_sub(anonymous_peak, usual_of(anonymous->at(history.wall_samples()))) < (peak - usual) / 4;
  std::vector<Contribution> sites;
  for (const SiteGroup& group : analysis.groups) {
    const record::SeriesKey& key = key_of(group);
    const auto is_large = [](const Member& one) { return one.trend.peak_bytes >= kMiB; };
    if (key.space != "host" || key.borrowed || std::ranges::none_of(group, is_large)) continue;
    if (is_of_files && key.type == record::kMallocBlock.name) continue;
    const std::vector<const record::Series*> series = series_of(group);
    Contribution one{&group, std::ranges::max(sum_at(series, high), {}, &Reading::bytes),
                     sum_at(series, history.settled_samples(1)).back().bytes};
    one.excess.bytes = saturating_sub(one.excess.bytes, usual_of(sum_at(series, history.wall_samples())));
    if (one.excess.bytes >= (peak - usual) / 8 && !is_told_elsewhere(analysis, one)) sites.push_back(one);
  }
  // An engine's objects lie in its blocks, so each line counts once.
  sort_stably(sites, std::greater{}, [](const Contribution& one) { return one.excess.bytes; });
  std::vector<std::optional<Frame>> lines;
  std::erase_if(sites, [&](const Contribution& one) {
    lines.push_back(analysis.sites.site_of(key_of(*one.group).stack));
    return lines.back() && std::ranges::count(lines, lines.back()) > 1;
  });
  // The rest may be the managed heap's, and then these lines are bystanders.
  const uint64_t named = std::transform_reduce(sites.begin(), sites.end(), uint64_t{0}, std::plus{},
                                               [](const Contribution& one) { return one.excess.bytes; });
  if (named < std::max((peak - usual) / 3, kLeastExcess / 2)) return;

  Finding& finding = analysis.add(kPeak, key_of(*sites.front().group));
  finding.series = indices_of(recording, *sites.front().group);
  finding.live_count = sites.front().excess.count;
  finding.live_bytes = sites.front().excess.bytes;
  const bool stayed = sites.front().at_end >= finding.live_bytes / 2;
  finding.detail =
      strf("Resident memory reached {} after {}, where {} was usual. This line's part {}.", format_size(peak),
           format_time(recording.times[top]), format_size(usual), stayed ? "has stayed" : "was freed again");
  for (const Contribution& other : std::span(sites).first(std::min(sites.size(), kMostPeakSites)).subspan(1)) {
    const record::SeriesKey& key = key_of(*other.group);
    finding.related.push_back({"also", key.type, "", other.excess.bytes, analysis.sites.site_of(key.stack)});
  }
}

}  // namespace tenure::report
