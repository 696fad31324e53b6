// Growth that a walk of the heap explains: garbage, and containers with a bound.
#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/detectors/causes.hpp"
#include "report/detectors/holders.hpp"
#include "report/detectors/libraries.hpp"
#include "report/series/owners.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

using record::Holder;
using State = record::HolderState;

constexpr uint64_t kLeastGarbage = 24 * kMiB;

double kept_in(const Sighting& sighting) { return sighting.weight() - sighting.weight_of(State::kGarbage); }

// A leak may hide among garbage. It shows in what is left without that, from one walk to the next.
bool is_garbage(std::span<const Sighting> sightings) {
  const Sighting& first = sightings.front();
  const Sighting& last = sightings.back();
  const auto garbage_share = [](const Sighting& one) { return 1 - kept_in(one) / one.weight(); };
  if (last.time < first.time * 5 / 4) return garbage_share(last) >= 0.8;
  // Work in flight is held, and comes and goes.
  const bool rest_grew = kept_in(last) > 1.2 * kept_in(first) + last.weight() / 20;
  return !rest_grew && std::ranges::any_of(sightings, [&](const Sighting& one) { return garbage_share(one) >= 0.5; });
}

bool is_bounded(const Holder& holder) { return holder.bound.limit && holder.bound.size; }

// A walk chooses its objects when it begins, and counts a container's entries when it ends.
double growth_during(const record::ProcessRecording& recording, const Sighting& sighting) {
  const auto after = std::ranges::upper_bound(recording.times, sighting.time + sighting.pause);
  if (after == recording.times.begin()) return 1;
  const std::array last{static_cast<size_t>(after - recording.times.begin()) - 1};
  std::set<uint32_t> seen;
  double followed = 0;
  double at_end = 0;
  for (const Holder& holder : sighting.holders) {
    followed += static_cast<double>(holder.bytes);
    if (!seen.insert(holder.series).second) continue;
    const record::Reading reading = recording.series[holder.series].at(last).front();
    at_end += static_cast<double>(saturating_sub(reading.bytes, reading.young_bytes));
  }
  return followed > 0 ? std::max(1.0, at_end / followed) : 1;
}

// Zero unless nearly all of it is in containers with a bound.
uint64_t bytes_when_full(const record::ProcessRecording& recording, const Sighting& sighting) {
  if (sighting.weight_of(is_bounded) < 0.9 * kept_in(sighting)) return 0;
  double bytes = 0;
  for (const Holder& holder : sighting.holders) {
    const double room = static_cast<double>(holder.bound.limit) / static_cast<double>(holder.bound.size);
    bytes += static_cast<double>(holder.bytes) * (is_bounded(holder) ? std::max(1.0, room) : 1);
  }
  return whole(bytes * growth_during(recording, sighting));
}

// An early estimate is rough: it rests on few samples.
bool do_entries_grow(const record::ProcessRecording& recording, const Sighting& first, const Sighting& last) {
  const auto entries = [](const Sighting& one) {
    return static_cast<double>(std::ranges::max(one.holders, {}, &Holder::bytes).bound.size);
  };
  const auto at_first = static_cast<double>(bytes_when_full(recording, first));
  const double tolerance = 1.5 * std::max(1.0, entries(last) / std::max(1.0, entries(first)));
  return at_first > 0 && static_cast<double>(bytes_when_full(recording, last)) > at_first * tolerance;
}

void leave_out_garbage(Finding& leak, const Sighting& sighting) {
  const double kept = kept_in(sighting) / sighting.weight();
  if (kept > 0.9) return;
  leak.live_bytes = whole(static_cast<double>(leak.live_bytes) * kept);
  leak.live_count = whole(static_cast<double>(leak.live_count) * kept);
  leak.borrowed_bytes = std::min(leak.borrowed_bytes, leak.live_bytes);
  leak.bytes_per_second *= kept;
  leak.count_per_second *= kept;
  leak.accuracy = record::Accuracy::kSampled;
}

std::string from_site(const Finding& finding) { return finding.site ? " from " + describe(*finding.site) : ""; }

// A service that drops a direct buffer with each request also piles them up, until its first collection.
bool may_be_garbage(const Analysis& analysis, const Finding& leak) {
  constexpr uint64_t kHarmfulEitherWay = 128 * kMiB;
  const record::ProcessRecording& recording = analysis.history.recording();
  return leak.live_bytes < kHarmfulEitherWay && recording.duration() < std::chrono::minutes(30) &&
         std::ranges::all_of(
             leak.series,
             [&](uint32_t series) { return is_direct_buffer(recording, recording.series[series].key.stack); });
}

// An allocator maps ever larger pieces and keeps them, also once the program needs no more pages.
bool is_only_reserved(const Analysis& analysis, const Finding& leak) {
  const record::Series* resident = analysis.history.figure(record::kResident);
  const std::vector<size_t>& samples = analysis.history.wall_samples();
  if (leak.type != record::kMapping.name || !leak.scope.empty() || !resident || samples.empty()) return false;
  const std::vector<Duration>& times = analysis.history.recording().times;
  const size_t late =
      *std::ranges::find_if(samples, [&](size_t one) { return times[one] >= times[samples.back()] * 2 / 3; });
  const std::vector<record::Reading> levels = resident->at(std::array{late, samples.back()});
  const double mapped = leak.bytes_per_second * to_seconds(times[samples.back()] - times[late]);
  return static_cast<double>(levels.back().bytes) < static_cast<double>(levels.front().bytes) + mapped / 8;
}

void say_if_mostly_untouched(const Analysis& analysis, Finding& leak) {
  if (leak.containment.level != record::Level::kSystem || !leak.scope.empty() ||
      analysis.process.peak_resident_bytes == 0 || leak.live_bytes <= analysis.process.peak_resident_bytes * 4 / 3)
    return;
  leak.detail = strf("That is what was asked for. Not all was touched: the whole process peaked at {}.",
                     format_size(analysis.process.peak_resident_bytes));
}

bool is_crumb_of(const Finding& crumb, const Finding& whole) {
  if (crumb.holders.empty() || whole.holders.empty() || crumb.live_bytes >= whole.live_bytes / 100) return false;
  const auto& [one, other] = std::tie(crumb.holders.front().path, whole.holders.front().path);
  return crumb.kind == whole.kind && one.size() > 1 && other.size() > 1 && one[0] == other[0] && one[1] == other[1];
}

// The collector's delay is one cause, at however many lines.
void join_garbage(std::vector<Finding>& findings) {
  const auto is_garbage = [](const Finding& one) { return one.kind == kUncollected; };
  sort_stably(findings, {}, is_garbage);
  const std::ranges::subrange garbage(std::ranges::find_if(findings, is_garbage), findings.end());
  if (garbage.empty()) return;
  sort_stably(garbage, std::greater{}, &Finding::live_bytes);
  Finding& whole = garbage.front();
  for (const Finding& part : garbage.next()) {
    if (part.space != whole.space) continue;
    absorb(whole, part);
    std::erase_if(whole.related, [](const Related& one) { return one.role == "of which" && !one.site; });
    whole.related.push_back({"of which", part.type, part.name, part.live_bytes, part.site});
    whole.holders.insert(whole.holders.end(), part.holders.begin(), part.holders.end());
  }
  tidy_holders(whole.holders);
  const auto is_joined = [space = whole.space](const Finding& one) { return one.space == space; };
  findings.erase(std::ranges::remove_if(garbage.next(), is_joined).begin(), findings.end());
}

}  // namespace

bool weigh_leak(Analysis& analysis, Finding& leak) {
  const std::vector<Sighting> sightings = sightings_of(analysis.history.recording(), leak.series);
  if (!sightings.empty()) attach(analysis, leak, sightings.back());
  if (only_replaces_earlier(analysis, leak)) return false;
  if (known_cache_of(leak)) {
    leak.kind = kFilling;
    return true;
  }
  if (sightings.empty() || leak.holders.front().state == State::kUnknown) {
    if (!sightings.empty() && is_only_reserved(analysis, leak)) return false;
    if (!may_be_garbage(analysis, leak)) return true;
    analysis.process.notices.push_back(
        strf("Direct buffers{} grew to about {}. Either something keeps them, or they wait for a collection. To tell, "
             "run `jcmd PID GC.run`: if the memory stays, they are kept.",
             from_site(leak), format_size(leak.live_bytes)));
    return false;
  }
  if (is_garbage(sightings)) {
    if (leak.live_bytes < kLeastGarbage) return false;
    leak.kind = kUncollected;
    const auto garbage = [](const Sighting& one) { return one.weight_of(State::kGarbage); };
    attach(analysis, leak, std::ranges::max(sightings, {}, garbage));
    return true;
  }
  leave_out_garbage(leak, sightings.back());
  // A container's bound is no limit on entries that grow, as a few lists in a cache may.
  const uint64_t full = bytes_when_full(analysis.history.recording(), sightings.back());
  if (!full || leak.live_bytes > full + full / 4) return true;
  if (do_entries_grow(analysis.history.recording(), sightings.front(), sightings.back())) return true;
  const record::Bound& bound = leak.holders.front().bound;
  if (bound.limit && bound.size >= bound.limit) {
    analysis.process.notices.push_back(
        strf("A container with a bound has filled up with {}{}.", format_size(leak.live_bytes), from_site(leak)));
    return false;
  }
  leak.kind = kFilling;
  leak.final_bytes = std::max(full, leak.live_bytes);
  return true;
}

void weigh_holders(Analysis& analysis) {
  std::vector<Finding> weighed;
  sort_stably(analysis.findings, std::greater{}, &Finding::live_bytes);
  for (Finding& leak : analysis.findings) {
    if (!weigh_leak(analysis, leak)) {
      analysis.excused_bytes += leak.live_bytes;
      continue;
    }
    say_if_mostly_untouched(analysis, leak);
    // What one entry keeps may come from several lines, as a graph's tensors do.
    const auto whole = std::ranges::find_if(weighed, [&](const Finding& one) { return is_crumb_of(leak, one); });
    if (whole == weighed.end()) {
      weighed.push_back(std::move(leak));
    } else {
      whole->related.push_back({"kept along with it", leak.type, leak.name, leak.live_bytes, leak.site});
    }
  }
  analysis.findings = std::move(weighed);
}

void find_garbage(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  if (recording.walks.empty()) return;
  for (const SiteGroup& group : analysis.groups) {
    std::vector<uint32_t> series = indices_of(recording, group);
    const std::vector<Sighting> sightings = sightings_of(recording, series);
    if (sightings.empty() || analysis.has_finding_on(series)) continue;
    Sighting most = std::ranges::max(sightings, {}, [](auto& one) { return one.weight_of(State::kGarbage); });
    if (most.weight_of(State::kGarbage) < kLeastGarbage) continue;
    std::erase_if(most.holders, [](const Holder& holder) { return holder.state != State::kGarbage; });
    Finding& finding = analysis.add(kUncollected, key_of(group));
    finding.series = std::move(series);
    attach(analysis, finding, most);
    finding.live_count = finding.holders.front().count;
    finding.live_bytes = finding.holders.front().bytes;
    const uint64_t peak = std::ranges::max(analysis.history.course_of(series_of(group)));
    if (peak > finding.live_bytes + finding.live_bytes / 4)
      finding.detail = strf("At most, this line held {}.", format_size(peak));
  }
  join_garbage(analysis.findings);
}

}  // namespace tenure::report
