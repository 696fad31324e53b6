#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/detectors/causes.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/holders.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

using record::Series;

// Leaks are compared in pairs.
constexpr size_t kMostSites = 1000;

struct GrowingSite {
  SiteGroup members;
  Trend trend;
};

// That growth may yet be a leak, such as of classes that are never unloaded.
void note_runtime_growth(Analysis& analysis) {
  constexpr uint64_t kWorthNoting = 24 * kMiB;
  const record::ProcessRecording& recording = analysis.history.recording();
  if (recording.times.empty()) return;
  const size_t last = analysis.history.settled_samples(1).back();
  uint64_t early = 0;
  uint64_t late = 0;
  for (const Series& series : recording.series) {
    if (!is_warm_up(recording, series.key) || !is_runtimes_own(recording, series.key.stack)) continue;
    const std::vector<record::Reading> readings = series.at(std::array{last / 3, last});
    early += readings.front().bytes;
    late += readings.back().bytes;
  }
  if (late < early + kWorthNoting) return;
  analysis.process.notices.push_back(
      strf("The runtime's own malloc grew from about {} to about {} after warm-up. It holds compiled code and class "
           "data, which pile up for a while, so it is judged only after 30 minutes.",
           format_size(early), format_size(late)));
}

template <class Filter>
Trend trend_where(const History& history, const SiteGroup& members, Filter filter) {
  std::vector<const Series*> series;
  for (const Member& member : members) {
    if (filter(member)) series.push_back(member.series);
  }
  return series.empty() ? Trend{} : history.trend_of(series);
}

constexpr auto everyone = [](const Member&) { return true; };

std::map<std::string, SiteGroup> group_by_caller(Sites& sites, const SiteGroup& members) {
  std::map<std::string, SiteGroup> callers;
  for (const Member& member : members) {
    const std::optional<Frame> caller = sites.caller_of(member.series->key.stack);
    callers[caller ? caller->file + describe(*caller) : ""].push_back(member);
  }
  return callers;
}

// Once a JIT compiler has inlined or dropped a frame, the same calls have another stack. The new one then goes on where
// the old one stopped, and at its pace.
bool hands_over(Analysis& analysis, const SiteGroup& before, const SiteGroup& after) {
  const std::optional<Frame> caller = analysis.sites.caller_of(key_of(after).stack);
  if (caller && std::ranges::count(analysis.sites.frames_of(key_of(before).stack), *caller) == 0) return false;
  const History& history = analysis.history;
  const std::vector<uint64_t> old_course = history.course_of(series_of(before));
  const std::vector<uint64_t> new_course = history.course_of(series_of(after));
  const auto reaches = [](const std::vector<uint64_t>& course, double share) {
    const auto is_there = [&](uint64_t bytes) {
      return static_cast<double>(bytes) >= share * static_cast<double>(course.back());
    };
    return static_cast<double>(std::ranges::find_if(course, is_there) - course.begin());
  };
  const auto pace = [&](const std::vector<uint64_t>& course) {
    return static_cast<double>(course.back()) / (1 + reaches(course, 0.95) - reaches(course, 0.05));
  };
  return std::abs(reaches(old_course, 0.95) - reaches(new_course, 0.05)) <=
             static_cast<double>(old_course.size()) / 6 &&
         pace(old_course) < 2 * pace(new_course) && pace(new_course) < 2 * pace(old_course);
}

// A factory may serve a full cache as well as a leak. Callers that each hold too little to show a trend stay.
void leave_out_innocent_callers(Analysis& analysis, SiteGroup& members) {
  const auto callers = group_by_caller(analysis.sites, members);
  if (callers.size() < 2) return;
  SiteGroup guilty;
  SiteGroup others;
  for (const auto& [name, calls] : callers) {
    std::ranges::copy(calls,
                      std::back_inserter(trend_where(analysis.history, calls, everyone).leaking ? guilty : others));
  }
  if (guilty.empty() || trend_where(analysis.history, others, everyone).leaking) return;
  const SiteGroup latest = guilty;
  for (const auto& [name, calls] : callers) {
    if (!trend_where(analysis.history, calls, everyone).leaking && hands_over(analysis, calls, latest))
      std::ranges::copy(calls, std::back_inserter(guilty));
  }
  members = std::move(guilty);
}

void list_callers(Analysis& analysis, const SiteGroup& members, Finding& finding) {
  const auto callers = group_by_caller(analysis.sites, members);
  if (callers.size() < 2) return;
  for (const auto& [name, calls] : callers) {
    const std::optional<Frame> caller = analysis.sites.caller_of(calls.front().series->key.stack);
    const uint64_t bytes = trend_where(analysis.history, calls, everyone).held.bytes;
    if (caller && bytes > finding.live_bytes / 20) finding.related.push_back({"for the caller", "", "", bytes, caller});
  }
  sort_stably(finding.related, std::greater{}, &Related::bytes);
  if (finding.related.size() < 2) finding.related.clear();
}

Trend judge_site(Analysis& analysis, SiteGroup& members) {
  if (members.size() > 1) leave_out_innocent_callers(analysis, members);
  Trend trend = members.size() == 1 ? members.front().trend : trend_where(analysis.history, members, everyone);
  if (!trend.leaking && std::ranges::any_of(members, [](const Member& one) { return one.trend.leaking; })) {
    // Innocent callers of the same line drown the trend, so they are left out.
    std::erase_if(members, [](const Member& one) { return !one.trend.leaking; });
    trend = {.leaking = true};
    for (const Member& member : members) {
      trend.held += member.trend.held;
      trend.bytes_per_second += member.trend.bytes_per_second;
      trend.count_per_second += member.trend.count_per_second;
    }
  }
  return trend;
}

// A slow load makes an engine's malloc rise for as long as it lasts, and ends in an object that holds all that.
bool is_load_of(Analysis& analysis, const GrowingSite& blocks, const GrowingSite& objects) {
  const record::SeriesKey& lower = blocks.members.front().series->key;
  const record::SeriesKey& upper = objects.members.front().series->key;
  if (lower.accuracy != record::Accuracy::kSampled || objects.trend.held.bytes < blocks.trend.held.bytes / 3 ||
      !upper.containment.involves(engine_in(analysis.history.recording(), lower.stack))) {
    return false;
  }
  return analysis.sites.site_of(lower.stack) == analysis.sites.site_of(upper.stack);
}

void note_growth(Analysis& analysis, const SiteGroup& members, const Trend& trend) {
  constexpr uint64_t kWorthNoting = 32 * kMiB;
  const record::SeriesKey& key = key_of(members);
  const bool is_sampled = key.accuracy == record::Accuracy::kSampled;
  if (is_sampled && trend.held.bytes < kWorthNoting) return;
  const std::optional<Frame> site = analysis.sites.site_of(key.stack);
  const std::string what =
      strf("{}{}{} grew to {}", key.type, is_sampled ? "" : " objects", site ? " from " + describe(*site) : "",
           is_sampled ? "about " + format_size(trend.held.bytes) : with_commas(trend.held.count));
  analysis.remarks.emplace_back(
      indices_of(analysis.history.recording(), members),
      what + (trend.levels_off ? ", ever more slowly, as a cache does. A longer run would show where it ends."
                               : " while the process was busy, which was too brief to tell a leak from a cache or a "
                                 "load. Keep it working until the end to settle that."));
}

void report_site(Analysis& analysis, const SiteGroup& members, const Trend& trend) {
  const record::SeriesKey& key = key_of(members);
  if (!trend.leaking) return note_growth(analysis, members, trend);
  Finding& finding = analysis.add(kLeak, key);
  finding.series = indices_of(analysis.history.recording(), members);
  finding.live_count = trend.held.count;
  finding.live_bytes = trend.held.bytes;
  finding.bytes_per_second = trend.bytes_per_second;
  finding.count_per_second = trend.count_per_second;
  const Trend borrowed = trend_where(analysis.history, members, [](auto& one) { return one.series->key.borrowed; });
  finding.borrowed_bytes = std::min(finding.live_bytes, borrowed.held.bytes);
  for (const Member& member : members) finding.accuracy = std::max(finding.accuracy, member.series->key.accuracy);
  list_callers(analysis, members, finding);
}

// What is lost needs no trend: rare losses, a tenth of each batch, or a leak before a long rest.
void report_lost(Analysis& analysis) {
  if (analysis.history.recording().walks.empty()) return;
  for (const SiteGroup& group : analysis.groups) {
    std::vector<uint32_t> series = indices_of(analysis.history.recording(), group);
    const std::optional<record::Reading> lost = lost_part(analysis, group);
    if (!lost || analysis.has_finding_on(series)) continue;
    Finding& finding = analysis.add(kLeak, key_of(group));
    finding.series = std::move(series);
    finding.live_count = lost->count;
    finding.live_bytes = lost->bytes;
    if (lost->bytes != trend_where(analysis.history, group, everyone).held.bytes)
      finding.accuracy = record::Accuracy::kSampled;
    if (key_of(group).borrowed) finding.borrowed_bytes = lost->bytes;
  }
}

}  // namespace

void find_leaks(Analysis& analysis) {
  std::vector<GrowingSite> growing;
  std::vector<GrowingSite> steady_objects;
  for (SiteGroup members : analysis.groups) {
    std::erase_if(members, [](const Member& one) { return one.trend.held.count == 0 && one.trend.held.bytes == 0; });
    if (members.empty()) continue;
    const Trend trend = judge_site(analysis, members);
    if (trend.leaking || trend.rose_until_idle || trend.levels_off) {
      growing.push_back({std::move(members), trend});
    } else if (trend.held.bytes >= kMiB && !members.front().series->key.containment.engine.empty()) {
      steady_objects.push_back({std::move(members), trend});
    }
  }
  sort_stably(growing, std::greater{}, [](const GrowingSite& site) {
    return std::tuple(site.trend.leaking, site.trend.held.bytes, site.trend.held.count);
  });
  if (growing.size() > kMostSites) {
    analysis.process.notices.push_back(
        strf("{} sites grew. Only the {} largest are reported.", with_commas(growing.size()), with_commas(kMostSites)));
    growing.resize(kMostSites);
  }
  for (const GrowingSite& site : growing) {
    const auto explains = [&](const GrowingSite& objects) { return is_load_of(analysis, site, objects); };
    if (std::ranges::none_of(steady_objects, explains)) report_site(analysis, site.members, site.trend);
  }
  report_lost(analysis);
  note_runtime_growth(analysis);
  join_by_cause(analysis.findings);
}

}  // namespace tenure::report
