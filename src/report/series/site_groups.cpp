#include "report/series/site_groups.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {

bool is_warm_up(const record::ProcessRecording& recording, const record::SeriesKey& key) {
  constexpr Duration kLongestWarmUp = std::chrono::minutes(30);
  // A driver takes seconds to start, and loads each kernel at its first use.
  constexpr Duration kDriversWarmUp = std::chrono::minutes(1);
  if (key.subject != record::Subject::kObjects || key.accuracy != record::Accuracy::kSampled) return false;
  if (recording.duration() < kDriversWarmUp && is_drivers_own(recording, key.stack)) return true;
  return recording.duration() < kLongestWarmUp &&
         (is_runtimes_own(recording, key.stack) || is_from_loading(recording, key.stack) ||
          is_bindings_buffer(recording, key.stack));
}

std::vector<SiteGroup> group_by_site(const History& history, Sites& sites) {
  // What an engine takes from malloc is kept apart, since its objects may count that too.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, record::Origin, bool, std::string_view>;
  const record::ProcessRecording& recording = history.recording();
  std::set<std::string> places;
  std::map<Key, SiteGroup> groups;
  for (const record::Series& series : recording.series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects || is_warm_up(recording, key)) continue;
    const Trend trend = history.trend_of(std::array{&series});
    if (trend.held.count == 0 && trend.held.bytes == 0 && trend.peak_bytes < kMiB) continue;
    if (is_only_parts(key, trend.held)) continue;
    const std::optional<Frame> site = sites.site_of(key.stack);
    const bool is_sampled = key.accuracy == record::Accuracy::kSampled;
    // Without a site, only a library's blocks are taken for one fault. Nothing says that of two stacks or scopes.
    std::string place =
        site ? site->file + describe(*site) : std::string(is_sampled ? library_in(recording, key.stack) : "");
    if (place.empty()) place = strf("{} {}", static_cast<uint32_t>(key.stack), key.scope);
    const std::string_view engine = is_sampled ? engine_in(recording, key.stack) : "";
    groups[{*places.insert(place).first, key.type, key.space, key.origin, is_sampled, engine}].push_back(
        {&series, trend});
  }
  std::vector<SiteGroup> result;
  result.reserve(groups.size());
  for (auto& [key, members] : groups) result.push_back(std::move(members));
  return result;
}

const record::SeriesKey& key_of(const SiteGroup& group) {
  const auto weight = [](const Member& one) {
    return std::tuple(one.trend.leaking, one.trend.held.bytes, one.trend.held.count, one.trend.peak_bytes);
  };
  return std::ranges::max_element(group, {}, weight)->series->key;
}

std::vector<const record::Series*> series_of(const SiteGroup& group) {
  std::vector<const record::Series*> series(group.size());
  std::ranges::transform(group, series.begin(), &Member::series);
  return series;
}

std::vector<uint32_t> indices_of(const record::ProcessRecording& recording, const SiteGroup& group) {
  std::vector<uint32_t> indices;
  indices.reserve(group.size());
  for (const Member& member : group) indices.push_back(static_cast<uint32_t>(member.series - recording.series.data()));
  std::ranges::sort(indices);
  return indices;
}

bool overlap(std::span<const uint32_t> sorted, std::span<const uint32_t> others) {
  return std::ranges::any_of(others, [&](uint32_t other) { return std::ranges::binary_search(sorted, other); });
}

}  // namespace tenure::report
