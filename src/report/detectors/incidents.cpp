#include <algorithm>

#include "base/text.hpp"
#include "report/detectors/detectors.hpp"

namespace tenure::report {
namespace {

// Parties name their parents in any order; readers want each one directly under its parent.
std::vector<Related> in_tree_order(const std::vector<record::Party>& parties, Sites& sites) {
  std::vector<std::vector<size_t>> children(parties.size() + 1);
  for (size_t at = parties.size(); at-- > 0;) children[parties[at].parent].push_back(at);
  std::vector<Related> related;
  std::vector<size_t> depths(parties.size() + 1);
  for (std::vector<size_t> pending = children[0]; !pending.empty();) {
    const size_t at = pending.back();
    const record::Party& party = parties[at];
    pending.pop_back();
    pending.insert(pending.end(), children[at + 1].begin(), children[at + 1].end());
    depths[at + 1] = depths[party.parent] + 1;
    auto [site, stack] = sites.copy_of(party.stack);
    related.push_back(
        {party.role, party.type, party.name, party.bytes, std::move(site), std::move(stack), depths[party.parent]});
  }
  return related;
}

// The findings that are no incidents are the first `leaks`.
void list_model(Analysis& analysis, const record::Incident& model, size_t leaks) {
  Provenance made = analysis.sites.copy_of(model.stack);
  const std::span candidates(analysis.findings.data(), leaks);
  const auto leak = std::ranges::find_if(candidates, [&](const Finding& one) {
    // The copy that is in use may come from the same line, through another caller.
    return one.type == model.type && one.site == made.site &&
           (one.kind != kHeldAfterClose || one.series.size() > 1 || one.stack == made.stack);
  });
  analysis.process.models.push_back({with_commas(model.count) + " live", model.type, model.name, model.bytes,
                                     std::move(made.site), std::move(made.stack)});
  for (Related& user : in_tree_order(model.parties, analysis.sites)) {
    // A finding has its own figures of the model's parts.
    if (leak != candidates.end() && (user.depth || !user.type.empty())) leak->related.push_back(user);
    ++user.depth;
    analysis.process.models.push_back(std::move(user));
  }
}

// An engine that fails for want of memory has first been refused by the driver, and says more.
void drop_repeated_refusals(std::vector<Finding>& findings) {
  std::vector<std::pair<std::string, std::optional<Frame>>> of_engines;
  for (const Finding& one : findings) {
    if (one.kind == kOutOfMemory && one.containment.level == record::Level::kObject)
      of_engines.emplace_back(one.space, one.site);
  }
  std::erase_if(findings, [&](const Finding& one) {
    return one.kind == kOutOfMemory && one.containment.level == record::Level::kDriver &&
           std::ranges::count(of_engines, std::pair(one.space, one.site));
  });
}

}  // namespace

void find_incidents(Analysis& analysis) {
  const auto leaks = analysis.findings.size();
  for (const record::Incident& incident : analysis.history.recording().incidents) {
    if (incident.kind == record::kLiveModel) {
      list_model(analysis, incident, leaks);
      continue;
    }
    Finding& finding = analysis.add(
        incident.kind.c_str(),
        {.type = incident.type, .space = incident.space, .stack = incident.stack, .accuracy = incident.accuracy});
    finding.name = incident.name;
    finding.detail = incident.detail;
    finding.live_count = incident.count;
    finding.live_bytes = incident.bytes;
    finding.related = in_tree_order(incident.parties, analysis.sites);
  }
  drop_repeated_refusals(analysis.findings);
  if (analysis.sites.left_some_out()) {
    analysis.process.notices.emplace_back("There are too many stacks to show. Some findings and holders lack theirs.");
  }
}

}  // namespace tenure::report
