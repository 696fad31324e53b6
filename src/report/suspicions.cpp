#include "report/suspicions.hpp"

#include <algorithm>

#include "base/sorting.hpp"
#include "report/detectors/growth.hpp"
#include "report/detectors/holders.hpp"
#include "report/detectors/libraries.hpp"
#include "report/detectors/model_copies.hpp"
#include "report/detectors/spaces.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

using Kind = record::Suspect::Kind;

constexpr size_t kMostSuspicions = 24;
constexpr uint64_t kLeastTooth = 16 * kMiB;
constexpr uint64_t kLeastWeights = 8 * kMiB;

bool has_frame_in(const record::ProcessRecording& recording, const SiteGroup& group, auto is_wanted) {
  return std::ranges::any_of(recording.stacks[static_cast<size_t>(key_of(group).stack)],
                             [&](FrameId id) { return is_wanted(recording.frames[static_cast<size_t>(id)].language); });
}

// Garbage falls at a collection, and then rises again.
bool is_on_a_tooth(const std::vector<uint64_t>& course) {
  uint64_t peak = 0;
  uint64_t floor = UINT64_MAX;
  for (const uint64_t bytes : course) {
    peak = std::max(peak, bytes);
    if (peak >= bytes + kLeastTooth) floor = std::min(floor, bytes);
  }
  return floor != UINT64_MAX && course.back() >= floor + kLeastTooth;
}

uint64_t bytes_of(const SiteGroup& group) {
  uint64_t bytes = 0;
  for (const Member& member : group) bytes += member.trend.held.bytes;
  return bytes;
}

const record::SeriesKey& largest_key(const record::ProcessRecording& recording, const Finding& finding) {
  const auto bytes_now = [&](uint32_t series) {
    return recording.series[series].at(std::array{recording.times.size() - 1}).front().bytes;
  };
  return recording.series[std::ranges::max(finding.series, {}, bytes_now)].key;
}

// It rose several times and kept that, if not as steadily as a leak. A model's load is quicker.
bool has_climbed(const History& history, const SiteGroup& group) {
  constexpr uint64_t kLeastBytes = 8 * kMiB;
  constexpr uint64_t kFewestObjects = 16;
  const bool is_sampled = key_of(group).accuracy == record::Accuracy::kSampled;
  if (is_sampled && bytes_of(group) < kLeastBytes) return false;
  const Trend trend = history.trend_of(series_of(group));
  return trend.climb.is_recent && trend.climb.steps >= 3 && trend.climb.seconds >= 1.2 &&
         (trend.held.bytes >= kLeastBytes || trend.held.count >= kFewestObjects);
}

// What an engine takes from malloc is inside its objects, or its own cache.
bool has_own_holder(const record::ProcessRecording& recording, const SiteGroup& group) {
  const record::SeriesKey& key = key_of(group);
  const record::Level level = containment_of(key).level;
  return key.origin == record::Origin::kAgent && level != record::Level::kPoolBlocks &&
         (level != record::Level::kSystem || engine_in(recording, key.stack).empty());
}

// Loading a model twice also climbs, and rises and falls. Once a walk has shown that it is held, copies are the
// question.
bool are_held_weights(const record::ProcessRecording& recording, const SiteGroup& group, const SiteGroup& weights) {
  const std::vector<uint32_t> series = indices_of(recording, group);
  if (!overlap(series, indices_of(recording, weights))) return false;
  const std::vector<Sighting> sightings = sightings_of(recording, series);
  return !sightings.empty() && sightings.back().weight() >= kLeastTooth &&
         sightings.back().weight_of(record::HolderState::kHeld) >= 0.9 * sightings.back().weight();
}

std::vector<const SiteGroup*> largest_first(const std::vector<SiteGroup>& groups) {
  std::vector<const SiteGroup*> order;
  order.reserve(groups.size());
  for (const SiteGroup& group : groups) order.push_back(&group);
  sort_stably(order, std::greater{}, [](const SiteGroup* group) { return bytes_of(*group); });
  return order;
}

}  // namespace

Suspicions find_suspicions(const record::ProcessRecording& recording, Curiosity curiosity, Symbolizer& symbolizer,
                           std::span<const std::string> own) {
  if (recording.times.empty()) return {};
  const History history(recording);
  Sites sites(recording, symbolizer, own);
  ProcessReport process{.duration = recording.duration()};
  Analysis analysis{history, sites, process};
  Suspicions found{.own_homes = sites.own_homes()};
  const auto suspect = [&](Kind kind, std::vector<uint32_t> series, uint64_t bytes, bool is_moving) {
    const auto has_it = [&](const Suspicion& known) { return overlap(known.suspect.series, series); };
    if (found.list.size() < kMostSuspicions && std::ranges::none_of(found.list, has_it))
      found.list.push_back({{kind, std::move(series)}, bytes, is_moving});
  };

  find_leaks(analysis);
  sort_stably(analysis.findings, std::greater{}, &Finding::live_bytes);
  for (const Finding& leak : analysis.findings) {
    // The library knows its objects' holders itself, and no walk changes the verdict on an engine's cache.
    if (leak.origin == record::Origin::kAgent && !is_known_cache(recording, largest_key(recording, leak), symbolizer))
      suspect(Kind::kObjects, leak.series, leak.live_bytes, true);
  }
  const std::vector<ModelCopies> models = live_models(analysis);
  for (const ModelCopies& model : models) {
    // Only a SafeHandle outlives its disposal, so elsewhere two different models need no explaining. A
    // device's memory is scarce enough to ask after one.
    const bool may_be_disposed =
        (models.size() > 1 || is_device(key_of(model.members).space)) &&
        has_frame_in(recording, model.members, [](Language language) { return language == Language::kCSharp; });
    if (model.count > 1 || may_be_disposed)
      suspect(Kind::kModels, indices_of(recording, model.members), model.bytes, false);
  }
  const std::vector<const SiteGroup*> groups = largest_first(analysis.groups);
  SiteGroup weights = possible_weights(analysis);
  const auto is_open_question = [&](const SiteGroup& group) {
    return has_own_holder(recording, group) && !are_held_weights(recording, group, weights);
  };
  for (const SiteGroup* group : groups) {
    if (has_climbed(history, *group) && is_open_question(*group))
      suspect(Kind::kObjects, indices_of(recording, *group), bytes_of(*group), false);
  }
  if (survivors_rise(history))
    suspect(Kind::kCollectedHeap, {static_cast<uint32_t>(history.figure(record::kSurvivors) - recording.series.data())},
            0, true);
  for (const SiteGroup* group : groups) {
    const bool is_managed = has_frame_in(recording, *group, [](Language one) { return one != Language::kNative; });
    if (bytes_of(*group) >= kLeastTooth && is_managed && is_open_question(*group) &&
        is_on_a_tooth(history.course_of(series_of(*group)))) {
      suspect(Kind::kObjects, indices_of(recording, *group), bytes_of(*group), true);
    }
  }
  if (curiosity == Curiosity::kLargestSitesToo) {
    if (const record::Series* attached = history.figure(record::kAttached))
      suspect(Kind::kEarlierBlocks, {static_cast<uint32_t>(attached - recording.series.data())}, 0, false);
    for (const SiteGroup* group : groups) {
      const bool is_worth_it =
          bytes_of(*group) >= (key_of(*group).accuracy == record::Accuracy::kSampled ? 2 * kMiB : 1);
      if (is_worth_it && has_own_holder(recording, *group))
        suspect(Kind::kObjects, indices_of(recording, *group), bytes_of(*group), false);
    }
  }
  std::erase_if(weights, [&](const Member& member) {
    const std::vector<uint32_t> series = indices_of(recording, {member});
    return std::ranges::any_of(found.list,
                               [&](const Suspicion& known) { return overlap(known.suspect.series, series); });
  });
  if (bytes_of(weights) >= kLeastWeights)
    suspect(Kind::kWeights, indices_of(recording, weights), bytes_of(weights), false);
  return found;
}

void take_census(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  if (std::ranges::count(recording.walks, record::Occasion::kAsked, &record::Walk::occasion) == 0) return;
  for (const SiteGroup& group : analysis.groups) {
    const std::vector<uint32_t> series = indices_of(recording, group);
    std::vector<Sighting> sightings = sightings_of(recording, series);
    std::erase_if(sightings, [](const Sighting& one) { return one.occasion != record::Occasion::kAsked; });
    if (sightings.empty() || bytes_of(group) == 0 || analysis.has_finding_on(series)) continue;
    Finding& entry = analysis.process.census.emplace_back(analysis.describe("", key_of(group)));
    entry.name = key_of(group).name;
    attach(analysis, entry, sightings.back());
    for (const record::Holder& holder : entry.holders) {
      entry.live_count += holder.count;
      entry.live_bytes += holder.bytes;
    }
  }
  sort_stably(analysis.process.census, std::greater{}, &Finding::live_bytes);
}

}  // namespace tenure::report
