#include "report/detectors/caches.hpp"

#include <map>

#include "base/text.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/spaces.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

// Enough samples that one is likely to fall between two requests.
constexpr size_t kRecentSamples = 5;

struct IdleCaches {
  const record::Series* largest = nullptr;
  uint64_t largest_idle = 0;
  uint64_t idle = 0;
  record::Reading total;
};

// What stayed free throughout: memory that a request in progress needs is not idle.
record::Reading busiest_recent(const History& history, const record::Series& cache) {
  return std::ranges::min(cache.at(history.settled_samples(kRecentSamples)), {},
                          [&](const record::Reading& reading) { return idle_bytes(cache.key, reading); });
}

uint64_t bytes_in(const ProcessReport& process, const std::string& space) {
  const auto account = std::ranges::find(process.accounts, space, &Account::space);
  if (account == process.accounts.end() || !is_device(space)) return process.resident_bytes;
  // What is unexplained beyond a context is other processes'.
  constexpr uint64_t kLargestContext = kGiB;
  const uint64_t unexplained = std::ranges::find(account->parts, "unexplained", &Part::name)->bytes;
  return account->bytes - unexplained + std::min(unexplained, kLargestContext);
}

bool belongs_to_leak(const Analysis& analysis, const record::Series& cache) {
  const std::optional<Frame> owner = analysis.sites.site_of(cache.key.stack);
  return std::ranges::any_of(analysis.findings, [&](const Finding& finding) {
    return !is_retention(finding) && finding.type == cache.key.type && finding.site == owner;
  });
}

// What the engine took from malloc, or from a device's driver, at lines that made no model, beyond its live objects.
void find_unmeasured_arena(Analysis& analysis, const engines::Descriptor& engine, const std::string& space) {
  const record::ProcessRecording& recording = analysis.history.recording();
  const auto bytes_of = [&](const SiteGroup& group) {
    const std::vector<uint64_t> course = analysis.history.course_of(series_of(group));
    return *std::min_element(course.end() - std::min<ptrdiff_t>(std::ssize(course), kRecentSamples), course.end());
  };
  const auto is_engines_block = [&](const record::SeriesKey& key) {
    if (space == "host") return key.type == record::kMallocBlock.name && engine_in(recording, key.stack) == engine.name;
    return key.space == space && containment_of(key).level == record::Level::kDriver &&
           passes_through(recording, key.stack, engine);
  };
  std::vector<std::optional<Frame>> loads;
  uint64_t in_objects = 0;
  for (const SiteGroup& group : analysis.groups) {
    const record::SeriesKey& key = key_of(group);
    const record::Containment containment = containment_of(key);
    if (containment.engine != engine.name || key.borrowed) continue;
    if (containment.level == record::Level::kPoolBlocks && key.space == space) return;
    if (key.type == engine.arena_owner->name) loads.push_back(analysis.sites.site_of(key.stack));
    if (key.type != engine.arena_owner->name && key.space == space) in_objects += bytes_of(group);
  }
  std::pair<uint64_t, const SiteGroup*> largest{0, nullptr};
  uint64_t total = 0;
  for (const SiteGroup& group : analysis.groups) {
    const record::SeriesKey& key = key_of(group);
    if (loads.empty() || !is_engines_block(key) || std::ranges::count(loads, analysis.sites.site_of(key.stack)) ||
        analysis.has_finding_on(indices_of(recording, group))) {
      continue;
    }
    total += bytes_of(group);
    if (bytes_of(group) > largest.first) largest = {bytes_of(group), &group};
  }
  // An arena reserves more than it has touched.
  const std::vector<Part>& parts = analysis.process.accounts.front().parts;
  const uint64_t resident = std::ranges::find(parts, "malloc_live", &Part::name)->bytes;
  const uint64_t idle = std::min(space == "host" ? resident : total, total - std::min(total, 2 * in_objects));
  if (!worth_reporting(idle, bytes_in(analysis.process, space))) return;
  Finding& finding = analysis.add(kEngineCache, {.type = engine.arena_owner->name,
                                                 .space = space,
                                                 .stack = key_of(*largest.second).stack,
                                                 .accuracy = record::Accuracy::kSampled,
                                                 .containment = engine.arena_owner->containment()});
  finding.live_bytes = idle;
  finding.detail = strf(
      "This build of the engine gives no figures of its arena. These are of what it took from {} during "
      "runs, beyond its live objects; the line is where it took most.",
      space == "host" ? "malloc" : "the driver");
}

// Of those that lay in malloc's heaps. A large one has a mapping of its own.
uint64_t collected_buffers(const Analysis& analysis) {
  constexpr uint64_t kLargestInHeap = kMiB;
  uint64_t bytes = 0;
  for (const SiteGroup& group : analysis.groups) {
    if (!is_direct_buffer(analysis.history.recording(), key_of(group).stack)) continue;
    const Trend trend = analysis.history.trend_of(series_of(group));
    const bool is_still_at_work = trend.held.count > 0 && trend.held.bytes / trend.held.count < kLargestInHeap;
    if (is_still_at_work)
      bytes += trend.peak_bytes - std::min(trend.peak_bytes, analysis.history.course_of(series_of(group)).back());
  }
  return bytes;
}

}  // namespace

void find_idle_caches(Analysis& analysis) {
  std::map<std::pair<std::string, std::string>, IdleCaches> kinds;
  for (const record::Series& series : analysis.history.recording().series) {
    if (series.key.subject != record::Subject::kCache || series.key.origin != record::Origin::kAgent) continue;
    const record::Reading reading = busiest_recent(analysis.history, series);
    const uint64_t idle = idle_bytes(series.key, reading);
    if (idle == 0 || belongs_to_leak(analysis, series)) continue;
    IdleCaches& caches = kinds[{series.key.type, series.key.space}];
    caches.idle += idle;
    caches.total += reading;
    if (idle <= caches.largest_idle) continue;
    caches.largest = &series;
    caches.largest_idle = idle;
  }
  for (const auto& [kind, caches] : kinds) {
    if (!worth_reporting(caches.idle, bytes_in(analysis.process, kind.second))) continue;
    Finding& finding = analysis.add(kEngineCache, caches.largest->key);
    finding.live_count = caches.total.count;
    finding.live_bytes = caches.idle;
    finding.detail = strf("The engine has reserved {} and uses {} of it.", format_size(caches.total.bytes),
                          format_size(caches.total.used_bytes));
    if (caches.total.peak_bytes)
      finding.detail += strf(" At its busiest it used {}.", format_size(caches.total.peak_bytes));
  }
  for (const engines::Descriptor* engine : engines::descriptors()) {
    for (const Account& account : analysis.process.accounts) {
      const auto measures_it = [&](const record::Series& series) {
        return series.key.subject == record::Subject::kCache && series.key.type == engine->arena_owner->name &&
               series.key.space == account.space;
      };
      if (engine->arena_owner && account.space != "pinned" &&
          std::ranges::none_of(analysis.history.recording().series, measures_it))
        find_unmeasured_arena(analysis, *engine, account.space);
    }
  }
}

void find_malloc_retention(Analysis& analysis) {
  const std::vector<Part>& parts = analysis.process.accounts.front().parts;
  const uint64_t free = std::ranges::find(parts, kMallocFreePart, &Part::name)->bytes;
  if (!worth_reporting(free, analysis.process.resident_bytes)) return;
  // What a collection frees is soon garbage again.
  const auto explains = [&](const Finding& one) {
    return (one.kind == kUncollected && one.live_bytes >= free / 8) ||
           (one.kind == kGrowing && one.type == kMallocFreePart);
  };
  if (std::ranges::any_of(analysis.findings, explains) || collected_buffers(analysis) >= free / 2) return;
  Finding& finding = analysis.add(kMallocRetention, {.type = "malloc"});
  finding.live_bytes = free;
  finding.detail = "The program has freed it, but malloc has not given the pages back to the system.";
}

}  // namespace tenure::report
