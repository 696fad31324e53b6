// Reads the figures of each set of models from the last sample.
#include <algorithm>
#include <map>

#include "base/sorting.hpp"
#include "report/detectors/detectors.hpp"

namespace tenure::report {
namespace {

using enum record::ModelEvent;

constexpr size_t kMostModelSpaces = 17;

void add_events(ModelUse& use, const std::string& type, const record::Reading& reading) {
  const auto known = std::ranges::find(record::kModelEvents, type);
  if (known == record::kModelEvents.end()) return;
  const auto event = static_cast<record::ModelEvent>(known - record::kModelEvents.begin());
  use.events[static_cast<size_t>(event)] += reading.count;
  (event == kLoad ? use.load_seconds : use.wait_seconds) += static_cast<double>(reading.used_bytes) / 1e6;
}

}  // namespace

void list_model_sets(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  if (recording.times.empty()) return;
  std::map<std::pair<std::string, std::string>, ModelUse> uses;
  for (const record::Series& series : recording.series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kModelMemory && key.subject != record::Subject::kModelEvents) continue;
    const record::Reading last = series.at(std::array{recording.times.size() - 1}).front();
    ModelUse& use = uses[{key.scope, key.name}];
    if (key.subject == record::Subject::kModelEvents) {
      add_events(use, key.type, last);
      if (!key.name.empty()) add_events(uses[{key.scope, ""}], key.type, last);
    } else if (use.spaces.size() < kMostModelSpaces) {
      use.spaces.emplace_back(key.space, record::model_memory_of(last));
    }
  }
  for (auto& [key, use] : uses) {
    std::tie(use.set, use.name) = key;
    if (use.spaces.empty()) use.spaces.emplace_back("host", record::ModelMemory{});
    analysis.process.residency.push_back(std::move(use));
  }
  const auto order = [](const ModelUse& use) {
    return std::tuple(use.set, !use.name.empty(), ~(use.count(kHit) + use.count(kWait)));
  };
  sort_stably(analysis.process.residency, {}, order);
}

}  // namespace tenure::report
