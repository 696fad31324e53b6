// Growth that shows in the account, and in no single site's trend.
#include "report/detectors/growth.hpp"

#include <algorithm>
#include <cmath>

#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/detectors/holders.hpp"
#include "report/detectors/spaces.hpp"
#include "report/series/owners.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

using record::Reading;
using record::Series;

constexpr double kLeastRise = 24 * kMiB;
constexpr double kLeastRiseOfSurvivors = 16 * kMiB;
// malloc takes a while to settle on what it keeps.
constexpr double kLeastRiseOfFreeMemory = 96 * kMiB;
constexpr double kFewestNewRegions = 100;
constexpr double kShortestSeconds = 2;
constexpr size_t kMostSitesListed = 5;
constexpr size_t kFewestSteps = 4;

// A value at each of the history's wall samples.
using Curve = std::vector<double>;

struct Rise {
  size_t from = 0;  // among the wall samples
  double amount = 0;
  double per_second = 0;
  double level = 0;
};

Curve curve_of(const History& history, const Series* series, uint64_t Reading::* field = &Reading::bytes) {
  Curve curve(history.wall_samples().size());
  if (!series) return curve;
  std::ranges::transform(series->at(history.wall_samples()), curve.begin(),
                         [&](const Reading& reading) { return static_cast<double>(reading.*field); });
  return curve;
}

void add_to(Curve& sum, const Curve& part, double factor = 1) {
  for (size_t at = 0; at < sum.size(); ++at) sum[at] += factor * part[at];
}

// While a buffer is copied to a larger one, both are alive for a moment.
double level_at(const Curve& curve, size_t at) {
  constexpr size_t kSamples = 3;
  return std::ranges::min(std::span(curve).subspan(at, std::min(kSamples, curve.size() - at)));
}

std::optional<Rise> rise_of(const History& history, const Curve& curve, size_t start, double least) {
  std::vector<Point> points;
  double value = 0;
  for (size_t at = start; at < curve.size(); ++at) {
    const double seconds = to_seconds(history.recording().times[history.wall_samples()[at]]);
    // A few pages more are no step.
    if (at == start || std::abs(curve[at] - value) >= least / 16) value = curve[at];
    points.push_back({seconds, seconds, value});
  }
  // A program takes a moment to shut down.
  const double end = points.empty() ? 0 : points.back().seconds;
  const double shutdown = history.recording().ending == record::Ending::kExited ? std::min(1.5, end / 8) : 0;
  while (points.size() > 1 && points.back().value == points[points.size() - 2].value &&
         end - points.back().seconds < shutdown)
    points.pop_back();
  if (points.empty() || points.back().seconds - points.front().seconds < kShortestSeconds) return std::nullopt;
  const Growth growth = judge_growth(points, curve.back(), least);
  if (!growth.rising) return std::nullopt;
  const double amount = curve.back() - points[growth.from].value;
  return Rise{start + growth.from, amount, amount / (points.back().seconds - points[growth.from].seconds),
              curve.back()};
}

std::vector<Sighting> collections_of(const record::ProcessRecording& recording, const Series& survivors) {
  return sightings_of(recording, std::array{static_cast<uint32_t>(&survivors - recording.series.data())});
}

class AccountGrowth {
 public:
  explicit AccountGrowth(Analysis& analysis)
      : analysis_(analysis), history_(analysis.history), warm_up_(curve_of(history_, nullptr)) {
    Curve loading = warm_up_;
    for (const Series& series : history_.recording().series) {
      if (!is_warm_up(history_.recording(), series.key)) continue;
      const Curve curve = curve_of(history_, &series);
      if (series.key.type == record::kMallocBlock.name) add_to(warm_up_, curve);
      if (is_from_loading(history_.recording(), series.key.stack) ||
          is_drivers_own(history_.recording(), series.key.stack))
        add_to(loading, curve);
    }
    while (start_ + 1 < loading.size() && loading[start_] < 0.9 * loading.back()) ++start_;
    for (const Finding& finding : analysis.findings) {
      const bool grew = finding.kind == kLeak || finding.kind == kUncollected || finding.kind == kFilling;
      if (grew) explained_ += static_cast<double>(bytes_in_host_memory(analysis, finding));
    }
  }

  void find() {
    const bool has_collector = history_.figure(record::kSurvivors);
    // Its earlier mappings, which it goes on filling, are then unexplained.
    const bool came_to_a_collector = has_collector && analysis_.process.resident_at_attach;
    Curve live = figure(record::kMallocLive);
    add_to(live, as_surveyed(warm_up_), -1);
    Curve anonymous = figure(record::kAnonymous);
    add_to(anonymous, warm_up_, -1);
    Curve unexplained = figure(record::kSurveyedResident);
    for (const char* part : {record::kMallocLive, record::kMallocFree, record::kPoolPages, record::kManagedHeap,
                             record::kThreadStacks, record::kMappedFiles, record::kOtherMappings}) {
      add_to(unexplained, figure(part), -1);
    }
    // A survey may be seconds old, and the resident memory is not.
    const bool is_rising = rise_of(history_, figure(record::kResident), start_, kLeastRise).has_value();
    const auto grows = [&](const char* part, const Curve& curve, double least = kLeastRise) {
      if (!is_rising) return false;
      const std::optional<Rise> rise = rise_of(history_, curve, start_, std::max(least, 2 * explained_));
      // The whole of the anonymous memory has a lower bar, which must not let malloc's settling through.
      if (rise && !part && rise->amount < kLeastRiseOfFreeMemory &&
          std::string_view(part_that_rose_most(*rise)) == kMallocFreePart)
        return false;
      if (rise) report(part, *rise);
      return rise.has_value();
    };
    // A leak leaves holes in malloc's heaps, which only a survey tells from growth.
    const double beside_leaks = std::max(kLeastRise, 4 * explained_);
    // A collector touches its heap bit by bit, and ZGC's is shared memory. Fewer steps show in a survey than in a
    // sample.
    const bool is_found = grows("malloc_live", live) || grows("other_mappings", figure(record::kOtherMappings)) ||
                          grows("thread_stacks", figure(record::kThreadStacks)) ||
                          grows("tenure_pool", figure(record::kPoolPages)) ||
                          grows("written_file_pages", figure(record::kWrittenFilePages)) ||
                          (!has_collector && grows("shared_memory", figure(record::kSharedMemory))) ||
                          (!has_collector && grows("managed_heap", figure(record::kManagedHeap))) ||
                          grows(kMallocFreePart, figure(record::kMallocFree), kLeastRiseOfFreeMemory) ||
                          find_ended_threads() || (!came_to_a_collector && grows("unexplained", unexplained)) ||
                          (!has_collector && !has_runtime() && grows(nullptr, anonymous, beside_leaks));
    if (!is_found && has_collector) find_survivors();
  }

 private:
  Curve figure(const char* type) const { return curve_of(history_, history_.figure(type)); }

  // Each value lasts until the next survey.
  Curve as_surveyed(Curve curve) const {
    const Curve surveys = figure(record::kSurveyedResident);
    for (size_t at = 1; at < curve.size(); ++at) {
      if (surveys[at] == surveys[at - 1]) curve[at] = curve[at - 1];
    }
    return curve;
  }

  // One that is too old or unknown to say what survives.
  bool has_runtime() const {
    return std::ranges::any_of(history_.recording().series, [&](const Series& series) {
      return is_runtimes_own(history_.recording(), series.key.stack);
    });
  }

  const char* part_that_rose_most(const Rise& rise) const {
    constexpr std::pair<const char*, const char*> kParts[] = {
        {record::kMallocLive, "malloc_live"},     {record::kMallocFree, kMallocFreePart},
        {record::kManagedHeap, "managed_heap"},   {record::kOtherMappings, "other_mappings"},
        {record::kThreadStacks, "thread_stacks"}, {record::kWrittenFilePages, "written_file_pages"}};
    std::pair<double, const char*> most{rise.amount / 4, "unexplained"};
    for (const auto& [type, part] : kParts) {
      const Curve curve = figure(type);
      if (curve.back() - curve[rise.from] > most.first) most = {curve.back() - curve[rise.from], part};
    }
    return most.second;
  }

  Finding& add(const std::string& part, const Rise& rise) {
    Finding& finding = analysis_.add(kGrowing, {.type = part});
    finding.live_bytes = whole(rise.level);
    finding.bytes_per_second = rise.per_second;
    return finding;
  }

  void report(const char* known_part, const Rise& rise) {
    const std::string part = known_part ? known_part : part_that_rose_most(rise);
    const bool is_mapped = part == "other_mappings";
    if (part != "malloc_live" && !is_mapped) {
      add(part, rise);
      return;
    }
    // For mappings, the length. Their pages fill long after they were made.
    std::vector<std::pair<double, const SiteGroup*>> sites;
    for (const SiteGroup& group : analysis_.groups) {
      const record::SeriesKey& key = key_of(group);
      if (key.space != "host" || (key.type == record::kMapping.name) != is_mapped || (is_mapped && !key.scope.empty()))
        continue;
      Curve curve = curve_of(history_, nullptr);
      for (const Member& member : group) add_to(curve, curve_of(history_, member.series));
      if (const double more = curve.back() - (is_mapped ? 0 : level_at(curve, rise.from)); more > 0)
        sites.emplace_back(more, &group);
    }
    sort_stably(sites, std::greater{}, [](const auto& site) { return site.first; });
    if (!sites.empty() && is_under_a_leak(key_of(*sites.front().second))) return;
    if (!is_mapped && !sites.empty() && sites.front().first >= rise.amount * 0.6) {
      // Few steps are a load, unless the earlier ones were before the attach.
      const SiteGroup& site = *sites.front().second;
      if (history_.trend_of(series_of(site)).climb.steps >= kFewestSteps) return blame(site, rise);
      if (!analysis_.process.resident_at_attach) return;
    }
    Finding& finding = add(part, rise);
    if (!is_mapped && sites.size() > 1) finding.detail = strf("It is spread over {}.", plural(sites.size(), "site"));
    for (const auto& [bytes, group] : std::span(sites).first(std::min(sites.size(), kMostSitesListed))) {
      if (is_mapped && bytes < rise.amount / 4) break;
      const record::SeriesKey& key = key_of(*group);
      Provenance made = analysis_.sites.copy_of(key.stack);
      const std::string library(file_name(library_in(history_.recording(), key.stack)));
      finding.related.push_back({is_mapped ? "it may lie in" : "grew by", key.type, is_mapped ? library : "",
                                 whole(bytes), std::move(made.site), std::move(made.stack)});
    }
  }

  // An engine's objects may take far more from malloc than they are measured as.
  bool is_under_a_leak(const record::SeriesKey& blocks) const {
    const std::optional<Frame> site = analysis_.sites.site_of(blocks.stack);
    return std::ranges::any_of(analysis_.findings, [&](const Finding& one) {
      return !is_retention(one) &&
             ((site && one.site == site) || one.containment.involves(engine_in(history_.recording(), blocks.stack)));
    });
  }

  // A buffer that doubles makes too few steps for a trend, while its pages fill steadily.
  void blame(const SiteGroup& group, const Rise& rise) {
    const Trend trend = history_.trend_of(series_of(group));
    std::vector<uint32_t> series = indices_of(history_.recording(), group);
    if (analysis_.has_finding_on(series)) return;
    Finding& finding = analysis_.add(kLeak, key_of(group));
    finding.series = std::move(series);
    finding.live_count = trend.held.count;
    finding.live_bytes = trend.held.bytes;
    finding.bytes_per_second = rise.per_second;
    if (!weigh_leak(analysis_, finding)) analysis_.findings.pop_back();
  }

  bool find_ended_threads() {
    const Curve regions = curve_of(history_, history_.figure(record::kUnknownRegions), &Reading::count);
    const std::optional<Rise> rise = rise_of(history_, regions, start_, kFewestNewRegions);
    if (!rise) return false;
    const Curve resident = figure(record::kSurveyedResident);
    const double more = std::max(0.0, resident.back() - resident[rise->from]);
    add("unknown_regions", {.per_second = more / rise->amount * rise->per_second, .level = more}).live_count =
        whole(rise->level);
    return true;
  }

  // Only full collections tell what is alive, so it takes two.
  void find_survivors() {
    const record::ProcessRecording& recording = history_.recording();
    const Series* survivors = history_.figure(record::kSurvivors);
    const std::optional<Rise> rise = rise_of(history_, curve_of(history_, survivors), start_, kLeastRiseOfSurvivors);
    if (!rise) return;
    const std::vector<Sighting> collections = collections_of(recording, *survivors);
    if (collections.size() < 2) {
      return analysis_.process.notices.push_back(
          strf("What the last collections left in the managed heap rose to {}. That may be garbage in the old "
               "generation; a full collection would tell.",
               format_size(whole(rise->level))));
    }
    const Sighting& last = collections.back();
    const Sighting& before = collections[collections.size() - 2];
    const double pace = (last.weight() - before.weight()) / to_seconds(last.time - before.time);
    if (last.weight() - collections.front().weight() >= kLeastRiseOfSurvivors && pace >= rise->per_second / 4)
      add("managed_heap", {.per_second = pace, .level = last.weight()}).detail =
          "That is what survived a full collection.";
  }

  Analysis& analysis_;
  const History& history_;
  Curve warm_up_;
  size_t start_ = 0;  // loading has ended
  double explained_ = static_cast<double>(analysis_.excused_bytes);
};

}  // namespace

bool survivors_rise(const History& history) {
  constexpr double kLargestCollected = 1 * kGiB;
  const record::ProcessRecording& recording = history.recording();
  const Series* survivors = history.figure(record::kSurvivors);
  const std::optional<Rise> rise = rise_of(history, curve_of(history, survivors), 0, kLeastRiseOfSurvivors);
  if (!rise || rise->amount < rise->level / 4 || rise->level > kLargestCollected) return false;
  const std::vector<Sighting> collections = collections_of(recording, *survivors);
  const bool was_garbage =
      collections.size() > 1 && collections.back().weight() < 1.1 * collections[collections.size() - 2].weight();
  return !was_garbage || recording.duration() > 8 * collections.back().time;
}

void find_growth(Analysis& analysis) {
  if (analysis.process.duration >= kShortestJudgedRun && !analysis.history.wall_samples().empty())
    AccountGrowth(analysis).find();
}

}  // namespace tenure::report
