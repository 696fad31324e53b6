// What a process holds, whether or not anything is wrong with it.
#include <algorithm>
#include <map>

#include "base/sorting.hpp"
#include "report/detectors/detectors.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {

void list_holdings(Analysis& analysis) {
  std::map<std::pair<std::string, std::string>, Holding> by_type;
  for (const record::Series& series : analysis.history.recording().series) {
    const record::SeriesKey& key = series.key;
    // What malloc and mmap hold is in the account, which is measured and not sampled.
    if (key.subject != record::Subject::kObjects || key.accuracy == record::Accuracy::kSampled || key.type == "scope")
      continue;
    const record::Reading reading = analysis.history.trend_of(std::array{&series}).held;
    if (reading.count == 0 && !is_only_parts(key, reading)) continue;
    Holding& holding = by_type.try_emplace({key.type, key.space}, Holding{key.type, key.space}).first->second;
    holding.count += reading.count;
    holding.bytes += reading.bytes;
    holding.borrowed_bytes += key.borrowed ? reading.bytes : 0;
    holding.accuracy = std::max(holding.accuracy, key.accuracy);
  }
  for (const auto& [type, holding] : by_type) analysis.process.holdings.push_back(holding);
  sort_stably(analysis.process.holdings, std::greater{}, &Holding::bytes);
}

void list_scopes(Analysis& analysis) {
  for (const record::Series& series : analysis.history.recording().series) {
    if (series.key.subject != record::Subject::kScope) continue;
    const Trend trend = analysis.history.trend_of(std::array{&series});
    const record::Reading settled = analysis.history.settled(series);
    // An engine's blocks are one object, so at exit its bytes fall while the count stays.
    const record::Reading reading = trend.held.bytes == 0 && settled.count >= trend.held.count ? settled : trend.held;
    if (reading == record::Reading{}) continue;
    const bool growing = trend.leaking && analysis.process.duration >= kShortestJudgedRun;
    analysis.process.scopes.push_back({series.key.scope, series.key.space, reading, growing});
  }
  sort_stably(analysis.process.scopes, {}, [](const ScopeUse& scope) {
    // The separator must sort first, or "a-b" would come between "a" and "a/c".
    std::string path = scope.path;
    std::ranges::replace(path, '/', '\0');
    return std::tuple(scope.space != "host", scope.space, scope.path != kProcessScope, path);
  });
  // A scope grows with each scope inside it, so only the innermost is to blame.
  std::vector<ScopeUse>& scopes = analysis.process.scopes;
  for (auto outer = scopes.begin(); outer != scopes.end(); ++outer) {
    const auto inside = [&](const ScopeUse& scope) {
      return scope.space == outer->space && (outer->path == kProcessScope || scope.path.starts_with(outer->path + "/"));
    };
    for (auto inner = outer + 1; outer->growing && inner != scopes.end() && inside(*inner); ++inner) {
      outer->growing = !inner->growing;
    }
  }
}

}  // namespace tenure::report
