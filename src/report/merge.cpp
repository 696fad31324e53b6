#include "report/merge.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/detectors/holders.hpp"

namespace tenure::report {
namespace {

void add_field(std::string& key, std::string_view field) { key.append(field).push_back('\0'); }

void add_frame(std::string& key, const Frame& frame, bool lines) {
  add_field(key, frame.function);
  // A library that a jar unpacks has another name each time.
  const bool is_nameless = frame.function.empty() && !frame.build_id.empty();
  add_field(key, is_nameless ? frame.build_id : file_name(frame.file.empty() ? frame.module : frame.file));
  if (lines) add_field(key, std::to_string(frame.function.empty() && !frame.line ? frame.address : frame.line));
}

void add_to_group(Finding& group, const Finding& finding) {
  group.live_count += finding.live_count;
  group.live_bytes += finding.live_bytes;
  group.borrowed_bytes += finding.borrowed_bytes;
  group.bytes_per_second += finding.bytes_per_second;
  group.count_per_second += finding.count_per_second;
  group.accuracy = std::max(group.accuracy, finding.accuracy);
  group.is_inferred |= finding.is_inferred;
  group.final_bytes += finding.final_bytes;
  if (group.holders.empty()) group.keeper = finding.keeper;
  group.walked_at = std::max(group.walked_at, finding.walked_at);
  group.holders.insert(group.holders.end(), finding.holders.begin(), finding.holders.end());
  tidy_holders(group.holders);
  if (group.name != finding.name) group.name.clear();
  if (group.scope != finding.scope) group.scope.clear();
  // It holds one process's figures, which would contradict the sum.
  if (group.detail != finding.detail) group.detail.clear();
}

// The largest member comes first, and lends the group its stack and advice.
std::vector<Finding> group_by_site(std::vector<Finding> findings) {
  sort_stably(findings, std::greater{}, &Finding::live_bytes);
  std::vector<Finding> groups;
  std::unordered_map<std::string, size_t> known;
  for (Finding& finding : findings) {
    const Share share{finding.process, finding.live_count, finding.live_bytes, finding.bytes_per_second};
    const auto [entry, is_new] = known.try_emplace(site_key(finding), groups.size());
    if (is_new) {
      groups.push_back(std::move(finding));
    } else {
      add_to_group(groups[entry->second], finding);
    }
    std::vector<Share>& shares = groups[entry->second].shares;
    auto same = std::ranges::find(shares, share.process, &Share::process);
    if (same == shares.end()) same = shares.insert(same, {share.process});
    same->live_count += share.live_count;
    same->live_bytes += share.live_bytes;
    same->bytes_per_second += share.bytes_per_second;
  }
  return groups;
}

}  // namespace

std::string site_key(const Finding& finding, bool lines) {
  std::string key;
  for (const std::string* field : {&finding.kind, &finding.type, &finding.space}) add_field(key, *field);
  if (finding.site) {
    add_frame(key, *finding.site, lines);
    return key;
  }
  add_field(key, finding.name);
  add_field(key, finding.scope);
  for (const Frame& frame : finding.stack) add_frame(key, frame, lines);
  return key;
}

Report merge(std::vector<Report> reports) {
  Report all;
  std::set<std::tuple<std::string, uint32_t, uint64_t, std::vector<std::string>>> seen;
  std::set<std::string> notices;
  for (Report& report : reports) {
    std::map<size_t, size_t> places;
    for (size_t at = 0; at < report.processes.size(); ++at) {
      const record::ProcessInfo& info = report.processes[at].process;
      if (!seen.emplace(info.host, info.pid, info.start_unix_ms, info.command).second) continue;
      places[at] = all.processes.size();
      all.processes.push_back(std::move(report.processes[at]));
    }
    for (Finding& finding : report.findings) {
      if (!places.contains(finding.process)) continue;
      finding.process = places[finding.process];
      all.findings.push_back(std::move(finding));
    }
    notices.insert(report.notices.begin(), report.notices.end());
  }
  all.notices.assign(notices.begin(), notices.end());
  all.findings = group_by_site(std::move(all.findings));
  conclude(all);
  return all;
}

Report merge_workers(Report report) {
  if (report.processes.size() == 1) return report;
  std::vector<Report> reports;
  reports.push_back(std::move(report));
  return merge(std::move(reports));
}

}  // namespace tenure::report
