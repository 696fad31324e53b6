#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "report/formats/diff.hpp"
#include "report/formats/formats.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Frame& frame) {
  Json json = {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
  if (!frame.module.empty()) json["module"] = frame.module;
  if (frame.address) json["address"] = frame.address;
  return json;
}

// A site that is not known has the same fields, empty, so that readers need no special case.
Json json_of(const std::optional<Frame>& site) { return json_of(site.value_or(Frame{})); }

Json json_of(const Related& related);
Json json_of(const record::PathStep& step);
Json json_of(const record::Holder& holder);
Json json_of(const Pause& pause);
Json json_of(const RuleUse& use);
Json json_of(const Finding& finding);
Json json_of(const Holding& holding);
Json json_of(const ScopeUse& scope);
Json json_of(const ModelUse& use);
Json json_of(const Account& device);
Json json_of(const ProcessReport& process);

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Related& related) {
  return {{"role", related.role},   {"type", related.type},          {"name", related.name},
          {"bytes", related.bytes}, {"site", json_of(related.site)}, {"stack", list_of(related.stack)},
          {"depth", related.depth}};
}

Json json_of(const record::PathStep& step) {
  Json json = {{"type", step.type}, {"name", step.name}};
  if (!step.key.empty()) json["key"] = step.key;
  return json;
}

Json json_of(const record::Holder& holder) {
  constexpr const char* kRoots[] = {"", "global", "thread", "handle", "local"};
  Json json = {{"state", name_of(holder.state)},
               {"live_count", holder.count},
               {"live_bytes", holder.bytes},
               {"path", list_of(holder.path)},
               {"root", kRoots[static_cast<size_t>(holder.root)]},
               {"age_seconds", to_seconds(holder.age)}};
  if (!holder.reason.empty()) json["reason"] = holder.reason;
  if (holder.is_closed) json["closed"] = true;
  if (holder.copy) json["copy"] = holder.copy;
  if (holder.bound.limit) json["bound"] = {{"size", holder.bound.size}, {"limit", holder.bound.limit}};
  return json;
}

Json json_of(const RuleUse& use) {
  return {{"rule", use.rule}, {"line", use.line}, {"findings", use.findings}, {"live_bytes", use.bytes}};
}

Json json_of(const Pause& pause) {
  return {{"seconds", to_seconds(pause.time)},
          {"longest_pause_seconds", to_seconds(pause.longest)},
          {"total_pause_seconds", to_seconds(pause.total)}};
}

Json json_of(const Finding& finding) {
  return {{"kind", finding.kind},
          {"pid", finding.pid},
          {"type", finding.type},
          {"space", finding.space},
          {"name", finding.name},
          {"scope", finding.scope},
          {"live_count", finding.live_count},
          {"live_bytes", finding.live_bytes},
          {"borrowed_bytes", finding.borrowed_bytes},
          {"bytes_per_second", whole(finding.bytes_per_second)},
          {"count_per_second", finding.count_per_second},
          {"accuracy", name_of(finding.accuracy)},
          {"site", json_of(finding.site)},
          {"stack", list_of(finding.stack)},
          {"related", list_of(finding.related)},
          {"holders", list_of(finding.holders)},
          {"holders_seconds", finding.holders.empty() ? Json() : Json(to_seconds(finding.walked_at))},
          {"final_bytes", finding.final_bytes ? Json(finding.final_bytes) : Json()},
          {"inferred", finding.is_inferred},
          {"detail", finding.detail},
          {"advice", finding.advice}};
}

Json json_of(const Holding& holding) {
  return {{"type", holding.type},
          {"space", holding.space},
          {"live_count", holding.count},
          {"live_bytes", holding.bytes},
          {"borrowed_bytes", holding.borrowed_bytes},
          {"accuracy", name_of(holding.accuracy)}};
}

Json json_of(const ScopeUse& scope) {
  return {{"path", scope.path},
          {"space", scope.space},
          {"live_count", scope.reading.count},
          {"live_bytes", scope.reading.bytes},
          {"peak_bytes", scope.reading.peak_bytes},
          {"budget_bytes", scope.reading.limit_bytes ? Json(scope.reading.limit_bytes) : Json()},
          {"growing", scope.growing}};
}

Json json_of(const ModelUse& use) {
  Json spaces = Json::array();
  for (const auto& [space, memory] : use.spaces) {
    spaces.push_back({{"space", space},
                      {"live_bytes", memory.live_bytes},
                      {"unreturned_bytes", memory.unreturned_bytes},
                      {"size_bytes", memory.size_bytes},
                      {"peak_bytes", memory.peak_bytes},
                      {"budget_bytes", memory.budget_bytes ? Json(memory.budget_bytes) : Json()}});
  }
  Json json = {{"set", use.set},
               {"name", use.name},
               {"loaded", use.spaces.front().second.loaded},
               {"spaces", std::move(spaces)}};
  for (size_t at = 0; at < use.events.size(); ++at) json[strf("{}s", record::kModelEvents[at])] = use.events[at];
  json["load_seconds"] = use.load_seconds;
  json["wait_seconds"] = use.wait_seconds;
  return json;
}

Json json_of(const std::vector<Part>& parts) {
  Json json = Json::object();
  for (const Part& part : parts) json[part.name] = part.bytes;
  return json;
}

Json json_of(const Account& device) {
  return {{"space", device.space},
          {"used_bytes", device.bytes},
          {"capacity_bytes", device.capacity_bytes ? Json(device.capacity_bytes) : Json()},
          {"in_host_memory", device.is_in_host_memory},
          {"parts", json_of(device.parts)}};
}

Json ending_of(const ProcessReport& process) {
  using How = record::Fate::How;
  constexpr const char* kHows[] = {"unknown", "exit", "signal", "out-of-memory", "running", "unknown"};
  constexpr const char* kCauses[] = {"unknown", "leak", "spike", "load", "refusal"};
  Json json = {{"how", process.is_running ? "running" : kHows[static_cast<size_t>(process.fate.how)]}};
  if (process.fate.how != How::kExit && process.fate.number) json["signal"] = process.fate.number;
  if (has_died(process)) json["cause"] = kCauses[static_cast<size_t>(process.cause)];
  return json;
}

Json json_of(const ProcessReport& process) {
  return {{"pid", process.process.pid},
          {"parent_pid", process.process.parent_pid},
          {"host", process.process.host},
          {"command", process.process.command},
          {"seconds", to_seconds(process.duration)},
          {"exited", process.ending == record::Ending::kExited},
          {"ending", ending_of(process)},
          {"resident_bytes_at_attach", process.resident_at_attach ? Json(process.resident_at_attach) : Json()},
          {"limit_bytes", process.limit_bytes ? Json(process.limit_bytes) : Json()},
          {"seconds_to_limit", process.seconds_to_limit ? Json(*process.seconds_to_limit) : Json()},
          {"resident_bytes", process.resident_bytes},
          {"peak_resident_bytes", process.peak_resident_bytes},
          {"proportional_bytes", process.proportional_bytes},
          {"watched", !process.is_seen_from_outside},
          {"parts", json_of(process.accounts.front().parts)},
          {"devices", list_of(std::vector(process.accounts.begin() + 1, process.accounts.end()))},
          {"bytes_per_thread", process.bytes_per_thread ? Json(process.bytes_per_thread) : Json()},
          {"models", list_of(process.models)},
          {"objects", list_of(process.holdings)},
          {"census", list_of(process.census)},
          {"walks", list_of(process.pauses)},
          {"scopes", list_of(process.scopes)},
          {"residency", list_of(process.residency)},
          {"notices", process.notices}};
}

std::string dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

}  // namespace

std::string render_json(const Report& report) {
  Json findings = list_of(report.findings);
  for (size_t at = 0; at < findings.size(); ++at) {
    for (const Share& share : report.findings[at].shares) {
      const record::ProcessInfo& process = report.processes[share.process].process;
      findings[at]["processes"].push_back({{"host", process.host},
                                           {"pid", process.pid},
                                           {"live_count", share.live_count},
                                           {"live_bytes", share.live_bytes},
                                           {"bytes_per_second", whole(share.bytes_per_second)}});
    }
  }
  return dump({{"schema", 1},
               {"verdict", name_of(report.verdict)},
               {"findings", std::move(findings)},
               {"processes", list_of(report.processes)},
               {"proportional_bytes", total_bytes(report)},
               {"suppressions", list_of(report.rules)},
               {"notices", report.notices}});
}

std::string render_json(const Diff& diff) {
  const auto either = [](const Finding* finding) { return finding ? json_of(*finding) : Json(); };
  Json changes = Json::array();
  for (const Change& change : diff.changes) {
    changes.push_back(
        {{"status", name_of(change.status)}, {"before", either(change.before)}, {"after", either(change.after)}});
  }
  Json parts = Json::array();
  for (const PartChange& part : diff.parts) {
    parts.push_back(
        {{"space", part.space}, {"name", part.name}, {"before_bytes", part.before}, {"after_bytes", part.after}});
  }
  const auto run = [](const RunSummary& summary) {
    return Json{{"verdict", name_of(summary.verdict)},
                {"seconds", to_seconds(summary.duration)},
                {"processes", summary.processes},
                {"resident_bytes", summary.resident_bytes}};
  };
  return dump({{"schema", 1},
               {"outcome", name_of(diff.outcome)},
               {"before", run(diff.before)},
               {"after", run(diff.after)},
               {"findings", std::move(changes)},
               {"parts", std::move(parts)},
               {"notices", diff.notices}});
}

}  // namespace tenure::report
