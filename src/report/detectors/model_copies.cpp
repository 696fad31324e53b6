#include "report/detectors/model_copies.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/detectors/holders.hpp"

namespace tenure::report {
namespace {

using record::Holder;

// While one model replaces another, both are alive.
constexpr Duration kLongestSwap = std::chrono::seconds(1);

bool is_mapping(const SiteGroup& members) { return members.front().series->key.type == record::kMapping.name; }

// The fewest that were alive at any moment from `since` on, before the process began to exit.
record::Reading least_since(const History& history, const SiteGroup& members, Duration since) {
  const std::vector<Duration>& times = history.recording().times;
  std::vector<size_t> samples = history.settled_samples(SIZE_MAX);
  samples.erase(samples.begin(), std::ranges::find_if(samples.begin(), samples.end() - 1,
                                                      [&](size_t sample) { return times[sample] >= since; }));
  std::vector<record::Reading> sums(samples.size());
  for (const Member& member : members) {
    const std::vector<record::Reading> readings = member.series->at(samples);
    for (size_t at = 0; at < sums.size(); ++at) sums[at] += readings[at];
  }
  return std::ranges::min(sums, {}, &record::Reading::count);
}

Duration settled_time(const History& history) { return history.recording().times[history.settled_samples(1).back()]; }

// A walk is of use only while none of the objects that it saw can have gone.
std::optional<Sighting> current_sighting(const Analysis& analysis, const SiteGroup& members) {
  const record::ProcessRecording& recording = analysis.history.recording();
  const std::vector<Sighting> sightings = sightings_of(recording, indices_of(recording, members));
  if (sightings.empty()) return std::nullopt;
  const double least = static_cast<double>(least_since(analysis.history, members, sightings.back().time).bytes);
  return least >= 0.9 * sightings.back().weight() ? std::optional(sightings.back()) : std::nullopt;
}

Finding& add(Analysis& analysis, const char* kind, const SiteGroup& members) {
  Finding& finding = analysis.add(kind, key_of(members));
  finding.name = key_of(members).name;
  finding.series = indices_of(analysis.history.recording(), members);
  return finding;
}

// The site is the line that made those objects.
SiteGroup members_in(const Analysis& analysis, const SiteGroup& members, const Sighting& sighting) {
  SiteGroup seen = members;
  std::erase_if(seen, [&](const Member& member) {
    const auto index = static_cast<uint32_t>(member.series - analysis.history.recording().series.data());
    return std::ranges::count(sighting.holders, index, &Holder::series) == 0;
  });
  return seen;
}

void set_figures_from_holders(Finding& finding) {
  for (const Holder& holder : finding.holders) {
    finding.live_count += holder.count;
    finding.live_bytes += holder.bytes;
  }
}

void report_model(Analysis& analysis, ModelCopies model) {
  std::optional<Sighting> sighting = current_sighting(analysis, model.members);
  if (sighting && std::ranges::any_of(sighting->holders, &Holder::is_closed)) {
    Sighting closed = *sighting;
    std::erase_if(closed.holders, [](const Holder& holder) { return !holder.is_closed; });
    std::erase_if(sighting->holders, [](const Holder& holder) { return holder.is_closed; });
    Finding& finding = add(analysis, kHeldAfterClose, members_in(analysis, model.members, closed));
    attach(analysis, finding, closed);
    set_figures_from_holders(finding);
    if (model.count > finding.live_count) finding.detail = strf("{} copies of this model are alive.", model.count);
    return;
  }
  const Duration since = settled_time(analysis.history) - kLongestSwap;
  if (model.count < 2 || least_since(analysis.history, model.members, since).count < 2) return;
  Finding& finding = add(analysis, kDuplicateModel, model.members);
  finding.live_count = model.count;
  finding.live_bytes = model.bytes;
  if (sighting) attach(analysis, finding, *sighting, true);
}

void report_weights(Analysis& analysis) {
  const SiteGroup weights = possible_weights(analysis);
  std::optional<Sighting> sighting = weights.empty() ? std::nullopt : current_sighting(analysis, weights);
  if (!sighting) return;
  std::erase_if(sighting->holders, [](const Holder& holder) { return holder.copy == 0; });
  if (sighting->holders.empty()) return;
  const SiteGroup members = members_in(analysis, weights, *sighting);
  const auto bytes = static_cast<double>(least_since(analysis.history, members, sighting->time).bytes);
  if (bytes < 0.9 * sighting->weight()) return;
  Finding& finding = add(analysis, kDuplicateModel, members);
  attach(analysis, finding, *sighting, true);
  set_figures_from_holders(finding);
  finding.live_count = finding.holders.back().copy;
  finding.accuracy = record::Accuracy::kSampled;
  finding.detail = "Their largest tensors have the same sizes, and agree where they were compared.";
}

}  // namespace

std::vector<ModelCopies> live_models(const Analysis& analysis) {
  std::map<uint64_t, std::map<std::string_view, SiteGroup>> by_model;
  for (const SiteGroup& group : analysis.groups) {
    for (const Member& member : group) {
      const record::SeriesKey& key = member.series->key;
      if (key.model && member.trend.held.count) by_model[key.model][key.type].push_back(member);
    }
  }
  std::vector<ModelCopies> models;
  for (auto& [identity, by_type] : by_model) {
    // An engine's model may also show as the file that it maps.
    if (by_type.size() > 1) by_type.erase(record::kMapping.name);
    ModelCopies model{std::move(by_type.begin()->second)};
    if (analysis.has_finding_on(indices_of(analysis.history.recording(), model.members))) continue;
    // One load may map its file in two places, so each of the user's calls counts only its fullest.
    std::map<std::string, record::Reading> by_call;
    for (const Member& member : model.members) {
      std::string call = is_mapping(model.members) ? "" : std::to_string(by_call.size());
      for (const Frame& frame : analysis.sites.frames_of(member.series->key.stack))
        call += is_users(frame) ? describe(frame) : "";
      if (member.trend.held.count > by_call[call].count) by_call[call] = member.trend.held;
    }
    for (const auto& [call, held] : by_call) {
      model.count += held.count;
      model.bytes += held.bytes;
    }
    models.push_back(std::move(model));
  }
  return models;
}

SiteGroup possible_weights(const Analysis& analysis) {
  SiteGroup weights;
  for (const SiteGroup& group : analysis.groups) {
    const record::SeriesKey& key = group.front().series->key;
    const engines::Descriptor* engine = engines::engine_named(key.containment.engine);
    if (!engine || !engine->weights || key.type != engine->weights->name || key.space != "host") continue;
    const std::vector<uint32_t> series = indices_of(analysis.history.recording(), group);
    const auto is_leak_there = [&](const Finding& one) { return one.kind == kLeak && overlap(one.series, series); };
    if (std::ranges::any_of(analysis.findings, is_leak_there)) continue;
    std::ranges::copy_if(group, std::back_inserter(weights), [](const Member& one) { return one.trend.held.bytes; });
  }
  return weights;
}

void find_model_copies(Analysis& analysis) {
  if (analysis.history.recording().times.empty()) return;
  for (ModelCopies& model : live_models(analysis)) report_model(analysis, std::move(model));
  report_weights(analysis);
}

}  // namespace tenure::report
