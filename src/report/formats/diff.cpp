#include "report/formats/diff.hpp"

#include <algorithm>
#include <map>

#include "base/sorting.hpp"
#include "report/code/sites.hpp"
#include "report/formats/text_page.hpp"
#include "report/holder_wording.hpp"
#include "report/merge.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

constexpr size_t kMostChanges = 20;

RunSummary summary_of(const Report& report) {
  RunSummary summary{.verdict = report.verdict, .processes = report.processes.size()};
  for (const ProcessReport& process : report.processes) {
    summary.duration = std::max(summary.duration, process.duration);
    summary.late_allocations += process.late_allocations;
  }
  summary.resident_bytes = total_bytes(report);
  return summary;
}

bool is_nameless(const Finding& finding) {
  return finding.site && finding.site->function.empty() && !finding.site->line;
}

// Ever looser: a fix moves the lines below it, and once the program is rebuilt, the first run's frames have no names.
enum class Likeness { kLine, kFunction, kModule };

std::string key_of(const Finding& finding, Likeness likeness) {
  if (likeness != Likeness::kModule || !finding.site) return site_key(finding, likeness == Likeness::kLine);
  return site_key({.kind = finding.kind,
                   .type = finding.type,
                   .space = finding.space,
                   .site = Frame{.module = finding.site->module}});
}

std::vector<Change> match(const Report& before, const Report& after, Status when_absent) {
  std::vector<Change> changes;
  changes.reserve(before.findings.size());
  for (const Finding& finding : before.findings) changes.push_back({when_absent, &finding});
  std::vector<const Finding*> unmatched;
  unmatched.reserve(after.findings.size());
  for (const Finding& finding : after.findings) unmatched.push_back(&finding);
  for (const Likeness likeness : {Likeness::kLine, Likeness::kFunction, Likeness::kModule}) {
    std::multimap<std::string, Change*> open;
    for (Change& change : changes) {
      if (change.after || (likeness == Likeness::kModule && !is_nameless(*change.before))) continue;
      open.emplace(key_of(*change.before, likeness), &change);
    }
    std::erase_if(unmatched, [&](const Finding* finding) {
      const auto [first, end] = open.equal_range(key_of(*finding, likeness));
      if (first == end) return false;
      *first->second = {Status::kRemains, first->second->before, finding};
      open.erase(first);
      return true;
    });
  }
  for (const Finding* finding : unmatched) changes.push_back({Status::kNew, nullptr, finding});
  sort_stably(changes, {}, &Change::status);
  return changes;
}

void add_parts(std::vector<PartChange>& parts, const Report& report, uint64_t PartChange::* side) {
  for (const ProcessReport& process : report.processes) {
    for (const Account& account : process.accounts) {
      for (const Part& part : account.parts) {
        auto same = std::ranges::find_if(
            parts, [&](const PartChange& one) { return one.space == account.space && one.name == part.name; });
        if (same == parts.end()) same = parts.insert(same, {account.space, part.name});
        (*same).*side += part.bytes;
      }
    }
  }
}

size_t count(const Diff& diff, Status status) {
  return static_cast<size_t>(std::ranges::count(diff.changes, status, &Change::status));
}

bool is_clearly_more(uint64_t bytes, uint64_t other) { return bytes >= other + std::max(32 * kMiB, other / 10); }

// A change can hide a finding and keep its memory, as one does that moves it from a cache into malloc.
bool memory_has_stayed(const Diff& diff) {
  uint64_t gone = 0;
  uint64_t after = diff.after.resident_bytes;
  const bool had_fault =
      std::ranges::any_of(diff.changes, [](const Change& one) { return one.before && !is_harmless(*one.before); });
  for (const Change& change : diff.changes) {
    if (had_fault && change.after && is_retention(*change.after)) after -= std::min(after, change.after->live_bytes);
    const Finding* before = change.status == Status::kGone ? change.before : nullptr;
    // A peak is not in the total, and a mapping or a borrowed block need not be.
    if (before && before->space == "host" && before->kind != kPeak && before->type != record::kMapping.name)
      gone += before->live_bytes - before->borrowed_bytes;
  }
  gone = std::min(gone, diff.before.resident_bytes);
  return gone >= std::max(32 * kMiB, diff.before.resident_bytes / 5) && after + gone / 5 > diff.before.resident_bytes;
}

// What a fix frees often stays in a cache, so idle memory decides only where there is no fault.
Outcome outcome_of(const Diff& diff) {
  const auto is_fault = [](const Change& change) {
    return !is_harmless(change.after ? *change.after : *change.before);
  };
  const bool faults = std::ranges::any_of(diff.changes, is_fault);
  const auto any = [&](Status status) {
    return std::ranges::any_of(diff.changes,
                               [&](const Change& one) { return one.status == status && is_fault(one) == faults; });
  };
  const bool is_judged = diff.after.duration >= kShortestJudgedRun;
  const bool has_saved = is_judged && is_clearly_more(diff.before.resident_bytes, diff.after.resident_bytes);
  if (any(Status::kNew)) return has_saved && !faults ? Outcome::kFixed : Outcome::kNewFindings;
  if (any(Status::kRemains)) return any(Status::kGone) ? Outcome::kPartlyFixed : Outcome::kNotFixed;
  if (!is_judged) return Outcome::kUnknown;
  if (!diff.changes.empty() && memory_has_stayed(diff)) return Outcome::kNotFixed;
  if (faults) return Outcome::kFixed;
  if (is_clearly_more(diff.after.resident_bytes, diff.before.resident_bytes)) return Outcome::kMoreMemory;
  return diff.changes.empty() ? Outcome::kClean : Outcome::kFixed;
}

// A fix that reuses one buffer looks the same, so this is only said.
bool may_have_idled(const Diff& diff) {
  const auto pace = [](const RunSummary& run) {
    return static_cast<double>(run.late_allocations) / std::max(1.0, to_seconds(run.duration));
  };
  return count(diff, Status::kGone) && pace(diff.after) < pace(diff.before) / 20;
}

std::string explain(const Diff& diff) {
  if (diff.outcome == Outcome::kUnknown)
    return "The second run is too short to judge. Let it work for 4 seconds or more.";
  const auto [before, after] = std::pair(diff.before.resident_bytes, diff.after.resident_bytes);
  const std::string memory =
      is_clearly_more(after, before)   ? strf(" The second run takes {} more.", format_size(after - before))
      : is_clearly_more(before, after) ? strf(" The second run takes {} less.", format_size(before - after))
      : memory_has_stayed(diff)        ? " The memory has not gone with them."
                                       : "";
  if (diff.changes.empty()) return "Neither run has a finding." + memory;
  return strf("Findings: {} gone, {} still there, {} new.{}", count(diff, Status::kGone), count(diff, Status::kRemains),
              count(diff, Status::kNew), may_have_idled(diff) ? " But the second run may have been idle." : memory);
}

void show_change(Page& page, const Change& change) {
  const Finding& latest = change.after ? *change.after : *change.before;
  page.gap();
  page.line(0,
            strf("{}: {} of {}{}", name_of(change.status), latest.kind, latest.type,
                 latest.site ? " at " + describe(*latest.site) : ""),
            change.after                     ? kRed
            : change.status == Status::kGone ? kGreen
                                             : kYellow);
  for (const auto& [label, finding] : {std::pair("before", change.before), std::pair("after ", change.after)}) {
    if (!finding) continue;
    page.line(3, strf("{}  {}", label, headline(*finding)));
    page.paragraph(11, particulars(*finding));
    for (const std::string& holder : describe_holders(*finding)) page.paragraph(11, holder);
  }
}

void show_sizes(Page& page, uint64_t before, uint64_t after, std::string_view label, Style style) {
  const std::string change =
      before == after ? ""
                      : (after > before ? "+" : "-") + format_size(std::max(before, after) - std::min(before, after));
  page.line(0, strf("{:>11} {:>11} {:>12}  {}", format_size(before), format_size(after), change, label), style);
}

}  // namespace

Diff compare(const Report& before, const Report& after) {
  Diff diff{.before = summary_of(before), .after = summary_of(after)};
  const bool judged = diff.after.duration >= kShortestJudgedRun;
  diff.changes = match(before, after, judged ? Status::kGone : Status::kUnknown);
  diff.outcome = outcome_of(diff);
  add_parts(diff.parts, before, &PartChange::before);
  add_parts(diff.parts, after, &PartChange::after);
  std::erase_if(diff.parts, [](const PartChange& part) { return !part.before && !part.after; });
  if (may_have_idled(diff)) {
    diff.notices.emplace_back(
        "The second run allocated less than a twentieth as often as the first. Unless the fix does that, it had less "
        "work and proves nothing: run it under the same load.");
  }
  if (count(diff, Status::kGone) && diff.after.duration < diff.before.duration / 2) {
    diff.notices.emplace_back(
        "The second run is less than half as long as the first, so a slow leak may not show yet.");
  }
  if (std::ranges::any_of(diff.changes,
                          [](const Change& one) { return one.before && one.after && is_nameless(*one.before); })) {
    diff.notices.emplace_back("A site without a name is matched by its type and module alone, so it may be another.");
  }
  if (diff.before.duration < kShortestJudgedRun) {
    diff.notices.emplace_back("The first run is too short to judge, so what looks new may have been there already.");
  }
  for (const auto& [label, report] : {std::pair("Before: ", &before), std::pair("After: ", &after)}) {
    for (const std::string& notice : report->notices) diff.notices.push_back(label + notice);
    for (const ProcessReport& process : report->processes) {
      for (const std::string& notice : process.notices) diff.notices.push_back(label + notice);
    }
  }
  return diff;
}

std::string render_text(const Diff& diff, bool colour) {
  Page page(colour);
  const bool good = diff.outcome == Outcome::kFixed || diff.outcome == Outcome::kClean;
  page.line(0, strf("Outcome: {}. {}", name_of(diff.outcome), explain(diff)),
            good                                ? kGreen
            : diff.outcome == Outcome::kUnknown ? kYellow
                                                : kRed);
  page.some(0, diff.changes, kMostChanges, [&](const Change& change) { show_change(page, change); });
  page.gap();
  const auto row = [&](const auto& before, const auto& after, std::string_view label) {
    page.line(0, strf("{:>11} {:>11} {:>12}  {}", before, after, "", label));
  };
  page.line(0, strf("{:>11} {:>11} {:>12}", "before", "after", "change"), kBold);
  row(name_of(diff.before.verdict), name_of(diff.after.verdict), "verdict");
  row(format_time(diff.before.duration), format_time(diff.after.duration), "recorded");
  if (diff.before.processes + diff.after.processes > 2) row(diff.before.processes, diff.after.processes, "processes");
  show_sizes(page, diff.before.resident_bytes, diff.after.resident_bytes, "resident", kBold);
  for (const PartChange& part : diff.parts) {
    const std::string space = part.space == "host" ? "  " : part.space + ": ";
    show_sizes(page, part.before, part.after, space + describe_part(part.name, part.space), kPlain);
  }
  if (!diff.notices.empty()) page.gap();
  page.some(0, diff.notices, kMostChanges, [&](const std::string& notice) { page.paragraph(0, "Note: " + notice); });
  return page.text();
}

const char* name_of(Status status) {
  constexpr const char* kNames[] = {"new", "remains", "unknown", "gone"};
  return kNames[static_cast<size_t>(status)];
}

const char* name_of(Outcome outcome) {
  constexpr const char* kNames[] = {"fixed", "partly-fixed", "not-fixed",  "new-findings",
                                    "clean", "unknown",      "more-memory"};
  return kNames[static_cast<size_t>(outcome)];
}

}  // namespace tenure::report
