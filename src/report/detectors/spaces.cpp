#include "report/detectors/spaces.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "record/devices.hpp"
#include "report/series/owners.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

// A finding may be about some of a line's objects, and then has that share of their parts.
std::map<std::string, uint64_t> parts_of(const Analysis& analysis, const Finding& finding) {
  std::map<std::string, uint64_t> parts;
  if (finding.space == "host" || finding.containment.level != record::Level::kObject) return parts;
  const std::vector<record::Series>& all = analysis.history.recording().series;
  std::set<StackId> stacks;
  uint64_t count = 0;
  for (const uint32_t index : finding.series) {
    if (all[index].key.type != finding.type) continue;
    stacks.insert(all[index].key.stack);
    count += analysis.history.trend_of(std::array{&all[index]}).held.count;
  }
  if (count == 0) return parts;
  const double share = std::min(1.0, static_cast<double>(finding.live_count) / static_cast<double>(count));
  for (const record::Series& series : all) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects || key.type != finding.type || !stacks.contains(key.stack)) continue;
    const record::Reading held = analysis.history.trend_of(std::array{&series}).held;
    if (is_only_parts(key, held)) parts[key.space] += whole(static_cast<double>(held.bytes) * share);
  }
  return parts;
}

}  // namespace

bool is_device(std::string_view space) { return space.find(':') != std::string_view::npos; }

bool is_in_host_memory(const record::ProcessRecording& recording, std::string_view space) {
  return !is_device(space) || std::ranges::any_of(recording.series, [&](const record::Series& series) {
    const record::SeriesKey& key = series.key;
    return key.space == space && (key.type == record::kSoftwareDevice || key.type == record::kIntegratedDevice);
  });
}

uint64_t bytes_in_host_memory(const Analysis& analysis, const Finding& finding) {
  std::map<std::string, uint64_t> by_space = parts_of(analysis, finding);
  by_space[finding.space] += finding.live_bytes;
  uint64_t bytes = 0;
  for (const auto& [space, size] : by_space) bytes += is_in_host_memory(analysis.history.recording(), space) ? size : 0;
  return bytes;
}

void add_parts_in_other_spaces(Analysis& analysis) {
  for (Finding& finding : analysis.findings) {
    for (const auto& [space, bytes] : parts_of(analysis, finding))
      finding.related.push_back({"and on " + (space == "host" ? "the host" : space), "", "", bytes});
  }
}

}  // namespace tenure::report
