#include "report/holders.hpp"

#include <algorithm>
#include <utility>

namespace tenure::report {
namespace {

using record::Holder;
using enum record::HolderState;

constexpr size_t kMostPathsFromRoot = 3;

bool knows_nothing(const Sighting& sighting) { return sighting.weight_of(kUnknown) == sighting.weight(); }

// What `main` held in its variables looks dead at the end, and a program may have cleaned up by then.
void check_last_walk(std::vector<Sighting>& sightings) {
  if (sightings.empty() || sightings.back().occasion != record::Occasion::kEnding) return;
  Sighting& last = sightings.back();
  if (sightings.size() > 1) {
    const Sighting& before = sightings[sightings.size() - 2];
    if (last.weight_of(kHeld) < 0.9 * before.weight_of(kHeld) || last.weight() < 0.5 * before.weight())
      sightings.pop_back();
    return;
  }
  for (Holder& holder : last.holders) {
    if (holder.state != kLost && holder.state != kGarbage) continue;
    holder.state = kUnknown;
    holder.reason = "Nothing referred to it when the program was ending, but `main` may have. Let it run for longer.";
  }
}

// A library's collection, such as a pool's, is not the user's to empty.
std::string keeper_on(const std::vector<record::PathStep>& path, Language language,
                      std::span<const std::string> homes) {
  const auto element = std::ranges::find(path, record::kElement, &record::PathStep::name);
  if (element == path.begin() || element == path.end()) return {};
  const auto is_librarys = [&](const record::PathStep& step) {
    const auto is_its_home = [&](const std::string& home) { return step.type.starts_with(home + "."); };
    return language != Language::kPython && step.type.find('.') != std::string::npos &&
           std::ranges::none_of(homes, is_its_home);
  };
  const auto collection = element - 1;
  return collection != path.begin() && is_librarys(*(collection - 1)) ? "" : collection->name;
}

}  // namespace

std::vector<Sighting> sightings_of(const record::ProcessRecording& recording, std::span<const uint32_t> series) {
  std::vector<Sighting> sightings;
  for (const record::Walk& walk : recording.walks) {
    Sighting sighting{walk.time, walk.occasion};
    std::ranges::copy_if(walk.holders, std::back_inserter(sighting.holders),
                         [&](const Holder& holder) { return std::ranges::binary_search(series, holder.series); });
    if (sighting.weight() > 0) sightings.push_back(std::move(sighting));
  }
  if (!std::ranges::all_of(sightings, knows_nothing)) std::erase_if(sightings, knows_nothing);
  check_last_walk(sightings);
  return sightings;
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
  finding.keeper = keeper_on(finding.holders.front().path, language_of(finding), analysis.sites.own_homes());
}

void tidy_holders(std::vector<Holder>& holders) {
  if (holders.empty()) return;
  record::join_alike(holders, kMostPathsFromRoot);
  std::ranges::stable_sort(holders, {}, &Holder::copy);
}

}  // namespace tenure::report
