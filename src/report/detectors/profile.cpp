#include "report/detectors/profile.hpp"

#include <algorithm>
#include <set>

#include "report/merge.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

class FrameTable {
 public:
  FrameTable(Sites& sites, std::vector<Frame>& frames) : sites_(sites), frames_(frames) {}

  void append(FrameId id, std::vector<uint32_t>& to) {
    const std::vector<Frame>& resolved = sites_.resolved(id);
    const auto [first, is_new] = first_.try_emplace(id, static_cast<uint32_t>(frames_.size()));
    if (is_new) frames_.insert(frames_.end(), resolved.begin(), resolved.end());
    for (uint32_t at = 0; at < resolved.size(); ++at) to.push_back(first->second + at);
  }

 private:
  Sites& sites_;
  std::vector<Frame>& frames_;
  std::unordered_map<FrameId, uint32_t> first_;
};

bool is_raw(const record::Containment& containment) {
  return containment.level == record::Level::kSystem || containment.level == record::Level::kDriver;
}

std::set<std::string, std::less<>> engines_with_objects(const record::ProcessRecording& recording) {
  std::set<std::string, std::less<>> engines;
  for (const record::Series& series : recording.series) {
    const record::Containment containment = containment_of(series.key);
    if (!is_raw(containment)) engines.insert({containment.engine, containment.built_on});
  }
  engines.erase("");
  return engines;
}

std::vector<Step> steps_of(const std::vector<record::Reading>& readings) {
  std::vector<Step> steps;
  for (size_t at = 0; at < readings.size(); ++at) {
    if (readings[at].bytes != (at ? readings[at - 1].bytes : 0)) steps.push_back({at, readings[at].bytes});
  }
  steps.shrink_to_fit();
  return steps;
}

}  // namespace

uint64_t StackUse::bytes_at(size_t moment) const {
  const auto next = std::ranges::upper_bound(steps, moment, {}, &Step::moment);
  return next == steps.begin() ? 0 : (next - 1)->bytes;
}

Profile profile_of(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  Profile profile;
  if (analysis.process.timeline.empty()) return profile;
  const Duration settled = recording.times[analysis.history.settled_samples(1).back()];
  std::vector<size_t> samples;
  for (const Moment& moment : analysis.process.timeline) {
    if (moment.time <= settled) profile.settled_moment = samples.size();
    samples.push_back(
        static_cast<size_t>(std::ranges::upper_bound(recording.times, moment.time) - recording.times.begin()) - 1);
  }
  // Leaks without a site are told apart by their stacks.
  std::set<std::string> leaks;
  for (const Finding& finding : analysis.findings) {
    if (finding.kind == kLeak)
      leaks.insert(site_key({.type = finding.type,
                             .space = finding.space,
                             .site = finding.site,
                             .stack = finding.site ? std::vector<Frame>() : finding.stack}));
  }
  const auto engines = engines_with_objects(recording);
  FrameTable table(analysis.sites, profile.frames);
  for (const record::Series& series : recording.series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects || key.type == "scope") continue;
    const std::vector<record::Reading> readings = series.at(samples);
    record::Reading live = readings[profile.settled_moment];
    StackUse use{.type = key.type, .space = key.space, .accuracy = key.accuracy, .steps = steps_of(readings)};
    if (use.steps.empty() && live.count == 0) continue;
    for (const FrameId id : recording.stacks[static_cast<size_t>(key.stack)]) table.append(id, use.frames);
    Finding place{.type = key.type, .space = key.space, .site = analysis.sites.site_of(key.stack)};
    for (size_t at = 0; place.site && !use.site && at < use.frames.size(); ++at) {
      if (profile.frames[use.frames[at]] == *place.site) use.site = at;
    }
    if (!place.site) place.stack = analysis.sites.frames_of(key.stack);
    use.leaking = leaks.contains(site_key(place));
    if (use.leaking) live = analysis.history.trend_of(std::array{&series}).held;
    use.overlaps = !use.leaking &&
                   (key.borrowed || (is_raw(containment_of(key)) && engines.contains(engine_in(recording, key.stack))));
    use.live_count = live.count;
    use.live_bytes = live.bytes;
    profile.stacks.push_back(std::move(use));
  }
  return profile;
}

}  // namespace tenure::report
