#include "report/detectors/holders.hpp"

#include <algorithm>
#include <utility>

#include "base/sorting.hpp"
#include "engines/registry.hpp"

namespace tenure::report {
namespace {

using record::Holder;
using enum record::HolderState;

constexpr size_t kMostPathsFromRoot = 3;

double unknown_share(const Sighting& sighting) { return sighting.weight_of(kUnknown) / sighting.weight(); }

// It did not fail, and saw far more than the walk with the best answer, which so does not speak for the rest.
bool outgrows(const Sighting& later, const Sighting& best) {
  const auto has_failed = [](const Holder& one) {
    return one.state == kUnknown && one.reason != record::kOnlyNativeCode;
  };
  return later.occasion != record::Occasion::kEnding && later.weight() > 3 * best.weight() &&
         later.weight_of(has_failed) < later.weight() / 10;
}

// What `main` held in its variables looks dead at the end, and a program may have cleaned up by then.
void check_last_walks(std::vector<Sighting>& sightings, Duration shutdown) {
  const auto is_late = [&](const Sighting& one) {
    return one.occasion == record::Occasion::kEnding || one.time > shutdown;
  };
  const auto first_late = std::ranges::find_if(sightings, is_late);
  const Sighting before = first_late == sightings.begin() ? Sighting{} : *(first_late - 1);
  const bool was_losing = before.weight_of(kLost) > before.weight() / 8;
  std::erase_if(sightings, [&](const Sighting& one) {
    const auto is_in_local = [](const Holder& holder) { return holder.root == record::Root::kLocal; };
    // What is left then is a library's own list.
    if (one.occasion == record::Occasion::kEnding && before.weight_of(is_in_local) > before.weight() / 2 &&
        one.weight_of(is_in_local) == 0)
      return true;
    return is_late(one) && ((one.weight_of(kHeld) < 0.9 * before.weight_of(kHeld) && !was_losing) ||
                            one.weight() < before.weight() / 2);
  });
  for (Sighting& sighting : sightings) {
    // Without an earlier one, a walk that was not asked for by the end itself is all that there is.
    if (!is_late(sighting) || (before.holders.empty() && sighting.occasion != record::Occasion::kEnding)) continue;
    for (Holder& holder : sighting.holders) {
      const auto has_seen_it = [&](const Sighting& one) {
        return one.occasion != record::Occasion::kEnding && one.weight_of(holder.state) > 0;
      };
      const bool is_confirmed =
          before.holders.empty() ? std::ranges::any_of(sightings, has_seen_it) : has_seen_it(before);
      if ((holder.state != kLost && holder.state != kGarbage) || is_confirmed) continue;
      holder.state = kUnknown;
      holder.reason = "Nothing referred to it when the program was ending, but `main` may have. Let it run for longer.";
    }
  }
}

// Python's tensors are counted, and so cannot be lost. A graph whose head moves on during the walk only looks so.
void doubt_lost_tensors(const record::ProcessRecording& recording, Holder& holder) {
  if (holder.state != kLost || holder.series >= recording.series.size()) return;
  const record::SeriesKey& key = recording.series[holder.series].key;
  const engines::Descriptor* engine = engines::engine_named(key.containment.engine);
  const auto is_python = [&](FrameId id) {
    return recording.frames[static_cast<size_t>(id)].language == Language::kPython;
  };
  if (!engine || !engine->weights || key.type != engine->weights->name ||
      std::ranges::none_of(recording.stacks[static_cast<size_t>(key.stack)], is_python))
    return;
  holder.state = kUnknown;
  holder.reason = record::kOnlyNativeCode;
}

Duration shutdown_of(const record::ProcessRecording& recording) {
  if (recording.ending != record::Ending::kExited) return Duration::max();
  const bool has_last_walk = !recording.walks.empty() && recording.walks.back().occasion == record::Occasion::kEnding;
  const Duration end = has_last_walk ? recording.walks.back().time : recording.duration();
  return end - std::min<Duration>(end / 4, std::chrono::milliseconds(2500));
}

// A step is the user's if the object before it is of one of the user's classes.
void mark_own_steps(Holder& holder, Language language, std::span<const std::string> homes) {
  const auto is_own = [&](const std::string& type) {
    const auto is_its_home = [&](const std::string& home) { return type.starts_with(home + "."); };
    return type.find('.') == std::string::npos || std::ranges::any_of(homes, is_its_home);
  };
  const bool has_packages = language == Language::kJava || language == Language::kCSharp;
  for (size_t at = 0; at < holder.path.size(); ++at)
    holder.path[at].is_own = !has_packages || at == 0 || is_own(holder.path[at - 1].type);
}

// A library's collection, such as a pool's, is not the user's to empty.
std::string keeper_on(const Holder& holder) {
  const auto is_keeper = [](const record::PathStep& step, const record::PathStep& next) {
    return step.is_own && step.name != record::kElement && next.name == record::kElement;
  };
  // A path from a library's root may pass through its collections first.
  const auto first = std::ranges::adjacent_find(holder.path, is_keeper);
  if (first == holder.path.end()) return {};
  const auto later = std::adjacent_find(first + 1, holder.path.end(), is_keeper);
  const record::PathStep& keeper = later != holder.path.end() && (later - first > 4) ? *later : *first;
  // A timer's or a scheduler's list leads through more of the library before it comes to the user's objects.
  const auto own_again = std::find_if(first + 2, holder.path.end(), [](const auto& step) { return step.is_own; });
  if (&keeper == holder.path.data() && own_again != holder.path.end() && own_again - first > 4) return {};
  return &keeper == holder.path.data() && holder.root == record::Root::kLocal ? "that variable" : keeper.name;
}

}  // namespace

std::vector<Sighting> sightings_of(const record::ProcessRecording& recording, std::span<const uint32_t> series) {
  std::vector<Sighting> sightings;
  for (const record::Walk& walk : recording.walks) {
    Sighting sighting{walk.time, walk.occasion, walk.total_pause};
    std::ranges::copy_if(walk.holders, std::back_inserter(sighting.holders),
                         [&](const Holder& holder) { return std::ranges::binary_search(series, holder.series); });
    for (Holder& holder : sighting.holders) doubt_lost_tensors(recording, holder);
    if (sighting.weight() > 0) sightings.push_back(std::move(sighting));
  }
  double least_unknown = 1;
  Sighting best;
  for (const Sighting& one : sightings) {
    const bool counts = one.occasion != record::Occasion::kEnding || one.weight_of(kHeld) > 0;
    if (counts) least_unknown = std::min(least_unknown, unknown_share(one));
  }
  const auto is_poor = [&](const Sighting& one) { return unknown_share(one) > least_unknown + 0.4; };
  for (const Sighting& one : sightings) {
    if (!is_poor(one)) best = one;
  }
  std::erase_if(sightings, [&](const Sighting& one) { return is_poor(one) && !outgrows(one, best); });
  check_last_walks(sightings, shutdown_of(recording));
  return sightings;
}

std::optional<record::Reading> lost_part(const Analysis& analysis, const SiteGroup& group) {
  constexpr uint64_t kFewestLost = 3;
  constexpr uint64_t kLeastSampled = 6 * kMiB;
  const record::ProcessRecording& recording = analysis.history.recording();
  const std::vector<Sighting> sightings = sightings_of(recording, indices_of(recording, group));
  if (sightings.empty()) return std::nullopt;
  record::Reading lost;
  for (const Holder& holder : sightings.back().holders) {
    if (holder.state == kLost) lost += {holder.count, holder.bytes};
  }
  const Trend trend = analysis.history.trend_of(series_of(group));
  const record::Reading& held = trend.held;
  // What was lost once, in warm-up, does not grow.
  if (!trend.climb.is_recent) return std::nullopt;
  const bool is_sampled = key_of(group).accuracy == record::Accuracy::kSampled;
  // If it was freed later, something knew of it after all.
  if (lost.count < kFewestLost || (is_sampled && lost.bytes < kLeastSampled) || held.count < lost.count * 9 / 10)
    return std::nullopt;
  return sightings.back().weight_of(kLost) >= 0.8 * sightings.back().weight() ? held : lost;
}

void attach(Analysis& analysis, Finding& finding, const Sighting& sighting, bool by_copy) {
  finding.holders = sighting.holders;
  finding.walked_at = sighting.time;
  for (Holder& holder : finding.holders) {
    if (holder.variable != StackId::kUnknown && !holder.path.empty())
      holder.path.front().name = analysis.sites.variable_at(std::exchange(holder.variable, StackId::kUnknown));
    holder.series = 0;
    if (!by_copy) holder.copy = 0;
  }
  tidy_holders(finding.holders);
  const std::vector<std::string> homes = analysis.sites.own_homes();
  for (Holder& holder : finding.holders) mark_own_steps(holder, language_of(finding), homes);
  finding.keeper = keeper_on(finding.holders.front());
}

void tidy_holders(std::vector<Holder>& holders) {
  if (holders.empty()) return;
  record::join_alike(holders, kMostPathsFromRoot);
  sort_stably(holders, {}, &Holder::copy);
}

}  // namespace tenure::report
