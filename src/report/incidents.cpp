#include "base/text.hpp"
#include "report/detectors.hpp"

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
    related.push_back({party.role, party.type, party.name, party.bytes, sites.site_of(party.stack),
                       sites.frames_of(party.stack), depths[party.parent]});
  }
  return related;
}

void list_model(Inquiry& inquiry, const record::Incident& model) {
  const std::optional<Frame> site = inquiry.sites.site_of(model.stack);
  inquiry.process.models.push_back({with_commas(model.count) + " live", model.type, model.name, model.bytes, site,
                                    inquiry.sites.frames_of(model.stack)});
  for (Related& user : in_tree_order(model.parties, inquiry.sites)) {
    for (Finding& leak : inquiry.findings) {
      if (leak.type == model.type && leak.site == site) leak.related.push_back(user);
    }
    ++user.depth;
    inquiry.process.models.push_back(std::move(user));
  }
}

}  // namespace

void find_incidents(Inquiry& inquiry) {
  for (const record::Incident& incident : inquiry.history.recording().incidents) {
    if (incident.kind == record::kLiveModel) {
      list_model(inquiry, incident);
      continue;
    }
    Finding& finding = inquiry.add(
        incident.kind.c_str(),
        {.type = incident.type, .space = incident.space, .stack = incident.stack, .accuracy = incident.accuracy});
    finding.name = incident.name;
    finding.detail = incident.detail;
    finding.live_count = incident.count;
    finding.live_bytes = incident.bytes;
    finding.related = in_tree_order(incident.parties, inquiry.sites);
  }
}

}  // namespace tenure::report
