#include "report/caches.hpp"

#include <map>

#include "base/text.hpp"
#include "report/detectors.hpp"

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

bool belongs_to_leak(const Analysis& analysis, const record::Series& cache) {
  const std::optional<Frame> owner = analysis.sites.site_of(cache.key.stack);
  return std::ranges::any_of(analysis.findings, [&](const Finding& finding) {
    return !is_retention(finding) && finding.type == cache.key.type && finding.site == owner;
  });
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
    if (!worth_reporting(caches.idle, analysis.process.resident_bytes)) continue;
    Finding& finding = analysis.add(kEngineCache, caches.largest->key);
    finding.live_count = caches.total.count;
    finding.live_bytes = caches.idle;
    finding.detail = strf("The engine has reserved {} and uses {} of it.", format_size(caches.total.bytes),
                          format_size(caches.total.used_bytes));
    if (caches.total.peak_bytes)
      finding.detail += strf(" At its busiest it used {}.", format_size(caches.total.peak_bytes));
  }
}

void find_malloc_retention(Analysis& analysis) {
  const std::vector<Part>& parts = analysis.process.accounts.front().parts;
  const uint64_t free = std::ranges::find(parts, kMallocFreePart, &Part::name)->bytes;
  if (!worth_reporting(free, analysis.process.resident_bytes)) return;
  // What a collection frees is soon garbage again.
  const auto explains = [&](const Finding& one) { return one.kind == kUncollected && one.live_bytes >= free / 8; };
  if (std::ranges::any_of(analysis.findings, explains)) return;
  Finding& finding = analysis.add(kMallocRetention, {.type = "malloc"});
  finding.live_bytes = free;
  finding.detail = "The program has freed it, but malloc has not given the pages back to the system.";
}

}  // namespace tenure::report
