// The data that page/report.js draws. Every list is paid for from a budget, which bounds the page.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/sorting.hpp"
#include "base/text.hpp"
#include "report/code/sites.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/html_page.hpp"
#include "report/holder_wording.hpp"
#include "report/merge.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

using Json = nlohmann::json;

// With the scripts and the few fields outside any list, these stay under 5 MB.
constexpr size_t kFindingBytes = 600'000;
constexpr size_t kProcessBytes = 3'900'000;
constexpr size_t kNoticeBytes = 50'000;
constexpr size_t kMostFindings = 200;
constexpr size_t kMostProcesses = 32;
constexpr size_t kMostRows = 500;
constexpr size_t kMostExcerpts = 100;
constexpr size_t kLongestProse = 2000;

class Budget {
 public:
  explicit Budget(size_t bytes) : left_(bytes) {}

  size_t left() const { return left_; }

  bool spend(const Json& json) {
    const std::string text = json.dump();
    const size_t size = text.size() + 1 + 5 * static_cast<size_t>(std::ranges::count(text, '<'));
    if (size > left_) return false;
    left_ -= size;
    return true;
  }

  // The first items, as far as `share` of what is left pays for them, and how many more there are.
  template <class Items, class Convert>
  Json list(const Items& items, size_t most, double share, Convert convert) {
    Budget part(static_cast<size_t>(static_cast<double>(left_) * share));
    left_ -= part.left_;
    Json rows = Json::array();
    for (const auto& item : items) {
      if (rows.size() == most) break;
      Json row = convert(item);
      if (!part.spend(row)) break;
      rows.push_back(std::move(row));
    }
    left_ += part.left_;
    const size_t more = items.size() - rows.size();
    return {{"rows", std::move(rows)}, {"more", more}};
  }

 private:
  size_t left_;
};

Json prose(const std::string& text) { return shown(text, kLongestProse); }

Json paragraphs(std::string_view text) {
  Json list = Json::array();
  for (text = text.substr(0, kLongestProse); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    list.push_back(printable(line));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return list;
}

Json frame_data(const Frame& frame) { return {shown(describe(frame)), is_users(frame)}; }

Json source_data(const std::optional<Frame>& site, const ProcessReport& process, const Sources& sources) {
  const std::optional<Excerpt> excerpt = site ? find_excerpt(*site, sources) : std::nullopt;
  if (!excerpt) return nullptr;
  Json lines = Json::array();
  for (const std::string& line : excerpt->lines) lines.push_back(shown(line, 200));
  return {{"first", excerpt->first_line},
          {"line", site->line},
          {"lines", std::move(lines)},
          {"newer", excerpt->modified_unix_ms > process.process.start_unix_ms}};
}

Json related_data(const Related& related) { return {{"depth", related.depth}, {"text", prose(describe(related))}}; }

Json finding_data(const Finding& finding, const Report& report, const Sources& sources) {
  Budget budget(kFindingBytes / 10);
  return {{"kind", shown(finding.kind)},
          {"type", shown(finding.type)},
          {"space", shown(finding.space)},
          {"process", finding.process},
          {"where", report.processes.size() > 1 ? shown(whereabouts(finding, report)) : ""},
          {"headline", prose(headline(finding))},
          {"particulars", paragraphs(particulars(finding))},
          {"advice", paragraphs(finding.advice)},
          {"site", finding.site ? shown(describe(*finding.site)) : ""},
          {"source", source_data(finding.site, report.processes[finding.process], sources)},
          {"stack", budget.list(finding.stack, kMostRows, 0.5, frame_data)},
          {"related", budget.list(finding.related, kMostRows, 0.7, related_data)},
          {"holders", budget.list(describe_holders(finding), kMostRows, 0.7, prose)},
          {"shares", budget.list(finding.shares, kMostProcesses, 1,
                                 [&](const Share& share) { return Json(shown(describe(share, report))); })}};
}

Json account_data(const ProcessReport& process, size_t index) {
  const Account& account = process.accounts[index];
  Json parts = Json::array();
  for (size_t part = 0; part < account.parts.size(); ++part) {
    std::vector<uint64_t> bytes;
    bytes.reserve(process.timeline.size());
    for (const Moment& moment : process.timeline) bytes.push_back(moment.accounts[index].parts[part].bytes);
    if (std::ranges::all_of(bytes, std::logical_not{})) continue;
    const std::string& name = account.parts[part].name;
    parts.push_back({{"name", name}, {"label", describe_part(name, account.space)}, {"bytes", bytes}});
  }
  return {{"space", shown(account.space)}, {"capacity", account.capacity_bytes}, {"parts", std::move(parts)}};
}

// Pairs of differences from the step before: in moments, then in bytes.
Json steps_data(const std::vector<Step>& steps) {
  Json list = Json::array();
  Step last;
  for (const Step& step : steps) {
    list.push_back(step.moment - last.moment);
    list.push_back(static_cast<int64_t>(step.bytes - last.bytes));
    last = step;
  }
  return list;
}

std::vector<const StackUse*> by_importance(const Profile& profile) {
  std::vector<std::tuple<bool, uint64_t, const StackUse*>> ranked;
  for (const StackUse& use : profile.stacks) {
    if (!use.steps.empty()) ranked.emplace_back(use.leaking, std::ranges::max(use.steps, {}, &Step::bytes).bytes, &use);
  }
  std::ranges::sort(ranked, std::greater{});
  std::vector<const StackUse*> uses(ranked.size());
  std::ranges::transform(ranked, uses.begin(), [](const auto& one) { return std::get<2>(one); });
  return uses;
}

// The stacks that find no room are summed by space, so the graph's total stays right.
Json folded_data(std::span<const StackUse* const> uses, size_t moments, Budget& budget) {
  struct Sum {
    size_t stacks = 0;
    std::vector<uint64_t> changes;
  };
  std::map<std::pair<std::string, bool>, Sum> sums;
  for (const StackUse* use : uses) {
    Sum& sum = sums[{use->space, use->overlaps}];
    ++sum.stacks;
    sum.changes.resize(moments);
    uint64_t last = 0;
    for (const Step& step : use->steps) sum.changes[step.moment] += step.bytes - std::exchange(last, step.bytes);
  }
  return budget.list(sums, kMostRows, 1, [&](const auto& entry) {
    std::vector<Step> steps;
    uint64_t bytes = 0;
    steps.reserve(entry.second.changes.size());
    for (const uint64_t change : entry.second.changes) steps.push_back({steps.size(), bytes += change});
    return Json{{"type", plural(entry.second.stacks, "smaller stack")},
                {"space", shown(entry.first.first)},
                {"overlaps", entry.first.second},
                {"frames", Json::array()},
                {"steps", steps_data(steps)}};
  })["rows"];
}

Json profile_data(const ProcessReport& process, const Sources& sources, Budget& budget) {
  const Profile& profile = process.profile;
  const std::vector<const StackUse*> uses = by_importance(profile);
  const size_t reserve = std::min<size_t>(budget.left() / 2, 8'000 * process.accounts.size());
  Json frames = Json::array(), stacks = Json::array(), excerpts = Json::object();
  std::unordered_map<uint32_t, size_t> places;
  for (const StackUse* use : uses) {
    Json stack = {{"type", shown(use->type)}, {"space", shown(use->space)}, {"steps", steps_data(use->steps)}};
    Json& indices = stack["frames"] = Json::array();
    Json new_frames = Json::array();
    for (const uint32_t frame : use->frames) {
      const auto [place, is_new] = places.try_emplace(frame, places.size());
      if (is_new) new_frames.push_back(frame_data(profile.frames[frame]));
      indices.push_back(place->second);
    }
    if (use->site) stack["site"] = *use->site;
    if (use->leaking) stack["leaking"] = true;
    if (use->overlaps) stack["overlaps"] = true;
    if (use->accuracy == record::Accuracy::kSampled) stack["sampled"] = true;
    Json source;
    if (use->site && stacks.size() < kMostExcerpts) {
      source = source_data(profile.frames[use->frames[*use->site]], process, sources);
    }
    if (!budget.spend(stack) || !budget.spend(new_frames) || !budget.spend(source) || budget.left() < reserve) break;
    if (!source.is_null()) excerpts[indices[*use->site].dump()] = std::move(source);
    for (Json& frame : new_frames) frames.push_back(std::move(frame));
    stacks.push_back(std::move(stack));
  }
  Budget rest(reserve);
  for (Json& sum : folded_data(std::span(uses).subspan(stacks.size()), process.timeline.size(), rest)) {
    stacks.push_back(std::move(sum));
  }
  return {{"frames", std::move(frames)}, {"stacks", std::move(stacks)}, {"sources", std::move(excerpts)}};
}

Json holding_data(const Holding& holding) {
  return {{"type", shown(holding.type)}, {"space", shown(holding.space)},      {"count", holding.count},
          {"bytes", holding.bytes},      {"borrowed", holding.borrowed_bytes}, {"accuracy", name_of(holding.accuracy)}};
}

Json model_use_data(const ModelUse& use) {
  using enum record::ModelEvent;
  Json spaces = Json::array();
  for (const auto& [space, memory] : use.spaces) {
    spaces.push_back({{"space", shown(space)},
                      {"live", memory.live_bytes},
                      {"unreturned", memory.unreturned_bytes},
                      {"size", memory.size_bytes},
                      {"peak", memory.peak_bytes},
                      {"budget", memory.budget_bytes}});
  }
  return {{"title", shown(title_of(use))},
          {"whole", use.name.empty()},
          {"spaces", std::move(spaces)},
          {"counts", {use.count(kHit), use.count(kWait), use.count(kLoad), use.count(kEviction), use.failures()}}};
}

Json scope_data(const ScopeUse& scope) {
  return {{"name", shown(file_name(scope.path))},
          {"depth", std::ranges::count(scope.path, '/') + (scope.path != kProcessScope)},
          {"space", shown(scope.space)},
          {"count", scope.reading.count},
          {"bytes", scope.reading.bytes},
          {"peak", scope.reading.peak_bytes},
          {"budget", scope.reading.limit_bytes},
          {"growing", scope.growing}};
}

bool has_exited(const ProcessReport& process) { return process.fate.how != record::Fate::How::kUnknown; }

double newest_sample_unix_ms(const Report& report) {
  double newest = 0;
  for (const ProcessReport& process : report.processes) {
    newest = std::max(newest, static_cast<double>(process.process.start_unix_ms) + 1000 * to_seconds(process.duration));
  }
  return newest;
}

bool has_finding(const Report& report, size_t process, std::string_view kind) {
  return std::ranges::any_of(report.findings, [&](const Finding& finding) {
    return finding.kind == kind &&
           (finding.process == process || std::ranges::count(finding.shares, process, &Share::process) != 0);
  });
}

Json process_data(const Report& report, size_t index, const Sources& sources, Budget budget) {
  const ProcessReport& process = report.processes[index];
  std::vector<double> seconds;
  seconds.reserve(process.timeline.size());
  for (const Moment& moment : process.timeline) seconds.push_back(to_seconds(moment.time));
  Json json = {{"index", index},
               {"pid", process.process.pid},
               {"name", shown(process_name(process, report), 100)},
               {"command", shown(short_command(process.process.command))},
               {"host", shown(process.process.host, 100)},
               {"started", process.process.start_unix_ms},
               {"duration", to_seconds(process.duration)},
               {"exited", has_exited(process)},
               {"leaks", has_finding(report, index, kLeak)},
               {"grows", has_finding(report, index, kGrowing)},
               {"resident", process.resident_bytes},
               {"peak", process.peak_resident_bytes},
               {"settled", process.profile.settled_moment},
               {"seconds", seconds}};
  budget.spend(json);
  std::vector<size_t> spaces(process.accounts.size());
  std::iota(spaces.begin(), spaces.end(), 0);
  json["accounts"] = budget.list(spaces, kMostRows, 0.5, [&](size_t space) { return account_data(process, space); });
  json["notices"] = budget.list(process.notices, kMostProcesses, 0.1, prose);
  json["residency"] = budget.list(process.residency, kMostRows, 0.1, model_use_data);
  json["scopes"] = budget.list(process.scopes, kMostRows, 0.2, scope_data);
  json["models"] = budget.list(process.models, kMostRows, 0.1, related_data);
  json["holdings"] = budget.list(process.holdings, kMostRows, 0.1, holding_data);
  json["profile"] = profile_data(process, sources, budget);
  return json;
}

// Those with the most important findings, then the largest.
std::vector<size_t> processes_to_show(const Report& report) {
  std::vector<size_t> first_finding(report.processes.size(), report.findings.size());
  for (size_t at = report.findings.size(); at-- > 0;) {
    first_finding[report.findings[at].process] = at;
    for (const Share& share : report.findings[at].shares) first_finding[share.process] = at;
  }
  std::vector<size_t> order(report.processes.size());
  std::iota(order.begin(), order.end(), 0);
  sort_stably(order, {}, [&](size_t index) {
    return std::pair(first_finding[index], ~report.processes[index].peak_resident_bytes);
  });
  order.resize(std::min(order.size(), kMostProcesses));
  return order;
}

}  // namespace

std::string render_page_data(const Report& report, const Sources& sources, std::chrono::seconds pace) {
  const std::vector<size_t> order = processes_to_show(report);
  Json processes = Json::array();
  for (const size_t index : order) {
    processes.push_back(process_data(report, index, sources, Budget(kProcessBytes / order.size())));
  }
  std::vector<std::string> notices = report.notices;
  std::string explanation = explain_verdict(report);
  for (const size_t index : std::span(order).first(std::min<size_t>(order.size(), 1))) {
    if (const std::string end = describe_end(report.processes[index], report); !end.empty()) explanation += " " + end;
  }
  for (const RuleUse& use : report.rules) notices.push_back(describe(use));
  Json json = {{"version", TENURE_VERSION},
               {"verdict", name_of(report.verdict)},
               {"explanation", prose(explanation)},
               {"notices", Budget(kNoticeBytes).list(notices, kMostProcesses, 1, prose)}};
  json["findings"] = Budget(kFindingBytes).list(report.findings, kMostFindings, 1, [&](const Finding& finding) {
    return finding_data(finding, report, sources);
  });
  json["resident"] = total_bytes(report);
  json["processes"]["rows"] = std::move(processes);
  json["processes"]["more"] = report.processes.size() - order.size();
  json["sampled"] = newest_sample_unix_ms(report);
  json["pace"] = pace.count();
  json["exited"] = std::ranges::all_of(report.processes, has_exited);
  return json.dump();
}

std::string render_html(const Report& report, const Sources& sources) {
  return html_page(PageKind::kReport, render_page_data(report, sources, {}));
}

}  // namespace tenure::report
