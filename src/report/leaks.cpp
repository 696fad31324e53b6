#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "report/detectors.hpp"
#include "report/owners.hpp"

namespace tenure::report {
namespace {

using record::Level;
using record::Series;

constexpr Duration kLongestWarmUp = std::chrono::minutes(30);
// Leaks are compared in pairs.
constexpr size_t kMostSites = 1000;

struct Member {
  const Series* series;
  Trend trend;
};

struct GrowingSite {
  std::vector<Member> members;
  Trend trend;
};

// Compiled code and uncollected buffers pile up for minutes and then level off, and an import ends.
bool is_warm_up(const Analysis& analysis, const record::SeriesKey& key) {
  const record::ProcessRecording& recording = analysis.history.recording();
  return key.subject == record::Subject::kObjects && key.accuracy == record::Accuracy::kSampled &&
         analysis.process.duration < kLongestWarmUp &&
         (is_runtimes_own(recording, key.stack) || is_from_import(recording, key.stack));
}

// That growth may yet be a leak, such as of direct buffers that are kept, so the user is told how to find out.
void note_runtime_growth(Analysis& analysis) {
  constexpr uint64_t kWorthNoting = 24 * kMiB;
  const record::ProcessRecording& recording = analysis.history.recording();
  if (recording.times.empty()) return;
  const size_t last = analysis.history.settled_samples(1).back();
  uint64_t early = 0;
  uint64_t late = 0;
  for (const Series& series : recording.series) {
    if (!is_warm_up(analysis, series.key) || !is_runtimes_own(recording, series.key.stack)) continue;
    const std::vector<record::Reading> readings = series.at(std::array{last / 3, last});
    early += readings.front().bytes;
    late += readings.back().bytes;
  }
  if (late < early + kWorthNoting) return;
  analysis.process.notices.push_back(
      strf("The runtime's own malloc grew from about {} to about {} after warm-up. It holds compiled code and Java's "
           "direct buffers, which pile up until a collection, so it is judged only after 30 minutes. To tell sooner "
           "in Java, run `jcmd PID GC.run`: if the memory stays, something keeps the buffers.",
           format_size(early), format_size(late)));
}

// One line is reached through many stacks. Each may hold too little to show a trend, and users think in lines.
std::vector<std::vector<Member>> group_by_site(Analysis& analysis) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, record::Origin, bool>;
  std::set<std::string> places;
  std::map<Key, std::vector<Member>> groups;
  for (const Series& series : analysis.history.recording().series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects || is_warm_up(analysis, key)) continue;
    const Trend trend = analysis.history.trend_of(std::array{&series});
    if (trend.held.count == 0 && trend.held.bytes == 0) continue;
    const std::optional<Frame> site = analysis.sites.site_of(key.stack);
    // Without a site there is nothing to say that two stacks, or two scopes, are the same fault.
    const std::string place =
        site ? site->file + describe(*site) : strf("{} {}", static_cast<uint32_t>(key.stack), key.scope);
    groups[{*places.insert(place).first, key.type, key.space, key.origin, key.accuracy == record::Accuracy::kSampled}]
        .push_back({&series, trend});
  }
  std::vector<std::vector<Member>> result;
  result.reserve(groups.size());
  for (auto& [key, members] : groups) result.push_back(std::move(members));
  return result;
}

template <class Filter>
Trend trend_where(const History& history, const std::vector<Member>& members, Filter filter) {
  std::vector<const Series*> series;
  for (const Member& member : members) {
    if (filter(member)) series.push_back(member.series);
  }
  return series.empty() ? Trend{} : history.trend_of(series);
}

Trend judge_site(const Analysis& analysis, std::vector<Member>& members) {
  const auto everyone = [](const Member&) { return true; };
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

void report_site(Analysis& analysis, const std::vector<Member>& members, const Trend& trend) {
  const record::SeriesKey& key = std::ranges::max_element(members, {}, [](const Member& one) {
                                   return std::tuple(one.trend.leaking, one.trend.held.bytes, one.trend.held.count);
                                 })->series->key;
  if (trend.rose_until_idle && key.accuracy != record::Accuracy::kSampled) {
    const std::optional<Frame> site = analysis.sites.site_of(key.stack);
    analysis.process.notices.push_back(
        strf("{} objects{} grew to {} while the process was busy, which was too brief to tell a leak from a cache.",
             key.type, site ? " from " + describe(*site) : "", with_commas(trend.held.count)));
  }
  if (!trend.leaking) return;
  Finding& finding = analysis.add(kLeak, key);
  finding.live_count = trend.held.count;
  finding.live_bytes = trend.held.bytes;
  finding.bytes_per_second = trend.bytes_per_second;
  finding.count_per_second = trend.count_per_second;
  const Trend borrowed = trend_where(analysis.history, members, [](auto& one) { return one.series->key.borrowed; });
  finding.borrowed_bytes = std::min(finding.live_bytes, borrowed.held.bytes);
  for (const Member& member : members) finding.accuracy = std::max(finding.accuracy, member.series->key.accuracy);
}

// Objects are made of the pool's or a driver's blocks, and all of those of what malloc and mmap give.
int rank_of(const Finding& finding) {
  const Level level = finding.containment.level;
  return level == Level::kSystem ? 0 : level == Level::kPoolBlocks || level == Level::kDriver ? 1 : 2;
}

// An engine's leaked objects also show as growth in what the engine allocates from, often at an innocent line.
bool is_seen_again(const Finding& lower, const Finding& upper) {
  const Level level = lower.containment.level;
  // A binding may adopt an engine's object under a pointer of its own.
  if (lower.origin == record::Origin::kLibrary) {
    return lower.accuracy == record::Accuracy::kDeclared && !upper.containment.engine.empty() &&
           upper.origin == record::Origin::kAgent &&
           (lower.site ? lower.site == upper.site : level == Level::kWrapper && lower.space == upper.space);
  }
  if (rank_of(lower) >= rank_of(upper)) return false;
  if (lower.site && lower.site == upper.site) return true;
  if (level == Level::kPoolBlocks)
    return lower.containment.allocating_engine() == upper.containment.allocating_engine();
  if (level == Level::kDriver) return lower.space == upper.space;
  return std::ranges::any_of(lower.stack, [&](const Frame& frame) {
    const engines::Descriptor* engine = engines::engine_of_module(frame.module);
    return engine && upper.containment.involves(engine->name);
  });
}

}  // namespace

void find_leaks(Analysis& analysis) {
  if (analysis.process.duration < kShortestJudgedRun) return;
  std::vector<GrowingSite> growing;
  for (std::vector<Member>& members : group_by_site(analysis)) {
    const Trend trend = judge_site(analysis, members);
    if (trend.leaking || trend.rose_until_idle) growing.push_back({std::move(members), trend});
  }
  std::ranges::stable_sort(growing, std::greater{}, [](const GrowingSite& site) {
    return std::tuple(site.trend.leaking, site.trend.held.bytes, site.trend.held.count);
  });
  if (growing.size() > kMostSites) {
    analysis.process.notices.push_back(
        strf("{} sites grew. Only the {} largest are reported.", with_commas(growing.size()), with_commas(kMostSites)));
    growing.resize(kMostSites);
  }
  for (const GrowingSite& site : growing) report_site(analysis, site.members, site.trend);
  note_runtime_growth(analysis);
  std::vector<Finding> objects;
  std::ranges::copy_if(analysis.findings, std::back_inserter(objects),
                       [](const Finding& one) { return rank_of(one) > 0; });
  std::erase_if(analysis.findings, [&](const Finding& lower) {
    return (rank_of(lower) < 2 || lower.accuracy == record::Accuracy::kDeclared) &&
           std::ranges::any_of(objects, [&](const Finding& upper) { return is_seen_again(lower, upper); });
  });
}

}  // namespace tenure::report
