#include "base/text.hpp"

#include <algorithm>

#include "base/sorting.hpp"
#include "report/code/sites.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/text_page.hpp"
#include "report/holder_wording.hpp"
#include "report/merge.hpp"
#include "report/wording.hpp"

namespace tenure::report {
namespace {

// JSON has everything; a terminal gets what a person will read.
constexpr size_t kMostFindings = 10;
constexpr size_t kMostProcesses = 8;
constexpr size_t kMostRows = 24;
constexpr size_t kMostCallers = 4;

void show_stack(Page& page, const Finding& finding) {
  if (finding.stack.empty()) return;
  auto site = finding.site ? std::ranges::find(finding.stack, *finding.site) : finding.stack.begin();
  if (site == finding.stack.end()) site = finding.stack.begin();
  page.line(3, "at " + describe(*site), finding.site ? kBold : kPlain);
  if (site != finding.stack.begin() && !(site - 1)->function.empty() && (site - 1)->function != kHandOver) {
    page.line(6, "calling     " + describe(*(site - 1)), kFaint);
  }
  size_t shown = 0;
  for (auto caller = site + 1; caller != finding.stack.end() && shown < kMostCallers; ++caller) {
    if (finding.site && !is_users(*caller)) continue;
    page.line(6, "called from " + describe(*caller), kFaint);
    ++shown;
  }
  if (!finding.site) page.line(6, "(none of these frames is your own code; if one is, name it with --own)", kFaint);
  if (finding.site && !finding.site->line) {
    page.line(6, "(it has no line: build with debug information, and keep that beside the program)", kFaint);
  }
}

void show_related(Page& page, const std::vector<Related>& tree) {
  page.some(3, tree, kMostRows,
            [&](const Related& one) { page.line(3 + 2 * std::min<size_t>(one.depth, 20), describe(one)); });
}

void show_holders(Page& page, const Finding& finding, size_t indent) {
  for (const std::string& holder : describe_holders(finding)) page.paragraph(indent, holder, 3);
}

void show_finding(Page& page, const Finding& finding, size_t number, const Report& report) {
  page.gap();
  const std::string process = report.processes.size() > 1 ? " in " + whereabouts(finding, report) : "";
  page.line(0, strf("{}. {}{}: {}", number, finding.kind, process, headline(finding)), kBold);
  page.paragraph(3, particulars(finding));
  show_stack(page, finding);
  show_related(page, finding.related);
  show_holders(page, finding, 3);
  if (finding.shares.size() > 1) {
    page.some(3, finding.shares, kMostProcesses, [&](const Share& share) { page.line(3, describe(share, report)); });
  }
  if (!finding.advice.empty()) page.paragraph(3, "What to do: " + finding.advice);
}

void show_account(Page& page, const Account& account) {
  if (account.space != "host" && account.bytes) {
    const std::string capacity = account.capacity_bytes ? " of " + format_size(account.capacity_bytes) : "";
    page.line(2, strf("{}{} in use on {}{}", format_size(account.bytes), capacity, account.space,
                      account.is_in_host_memory ? ", which is the host's memory" : ""));
  }
  for (const Part& part : account.parts) {
    if (part.bytes) page.line(3, strf("{:>10}  {}", format_size(part.bytes), describe_part(part.name, account.space)));
  }
}

void show_holding(Page& page, const Holding& holding) {
  std::string remarks = holding.space == "host" ? "" : " on " + holding.space;
  if (holding.accuracy != record::Accuracy::kExact) remarks += strf(" ({})", name_of(holding.accuracy));
  if (holding.borrowed_bytes) remarks += strf(" ({} borrowed)", format_size(holding.borrowed_bytes));
  page.line(3, strf("{:>10}  {} {}{}", holding.bytes ? format_size(holding.bytes) : "-",
                    holding.count ? with_commas(holding.count) + " x" : "parts of", holding.type, remarks));
}

void show_scope(Page& page, const ScopeUse& scope) {
  const record::Reading& reading = scope.reading;
  const auto depth =
      std::min<size_t>(static_cast<size_t>(std::ranges::count(scope.path, '/')), 20) + (scope.path != kProcessScope);
  std::string text = strf("{:>10}  {:{}}{}{}: {}, peak {}", format_size(reading.bytes), "", 2 * depth,
                          file_name(scope.path), scope.space == "host" ? "" : " on " + scope.space,
                          plural(reading.count, "object"), format_size(reading.peak_bytes));
  if (reading.limit_bytes) text += ", budget " + format_size(reading.limit_bytes);
  page.line(3, scope.growing ? text + ", only grows" : text, scope.growing ? kRed : kPlain);
}

bool are_partly_untouched(const ProcessReport& process) {
  uint64_t asked = 0, resident = 0;
  for (const Holding& holding : process.holdings) {
    if (holding.space == "host") asked += holding.bytes - std::min(holding.bytes, holding.borrowed_bytes);
  }
  for (const Account& account : process.accounts) {
    for (const Part& part : account.parts)
      resident += account.space == "host" && part.name == "engine_objects" ? part.bytes : 0;
  }
  return resident && asked > resident + std::max(8 * kMiB, resident / 10);
}

void show_process(Page& page, const ProcessReport& process, const Report& report) {
  page.gap();
  page.line(0, strf("Process {}: {}", process_name(process, report), short_command(process.process.command)), kBold);
  const bool open = process.ending == record::Ending::kOpen && !process.is_running &&
                    process.fate.how != record::Fate::How::kLeftRunning;
  const std::string end = !open ? ""
                          : process.fate.how == record::Fate::How::kSignal
                              ? strf("; ended by signal {}", process.fate.number)
                              : "; no normal exit is recorded";
  page.line(2, strf("{} resident{}, peak {}{}", format_size(process.resident_bytes),
                    process.resident_at_attach ? "" : " after " + format_time(process.duration),
                    format_size(process.peak_resident_bytes), end));
  for (const Account& account : process.accounts) show_account(page, account);
  if (!process.models.empty()) page.line(2, "Models");
  show_related(page, process.models);
  if (!process.holdings.empty()) {
    page.line(2, strf("Live objects{}{}", process.resident_at_attach ? " from after the attach" : "",
                      are_partly_untouched(process) ? ", by what they asked for; not all of it is resident" : ""));
  }
  page.some(3, process.holdings, kMostRows, [&](const Holding& holding) { show_holding(page, holding); });
  if (!process.census.empty()) page.line(2, "Who holds the rest");
  page.some(3, process.census, kMostFindings, [&](const Finding& entry) {
    page.line(3, headline(entry) + (entry.site ? ", from " + describe(*entry.site) : ""));
    show_holders(page, entry, 6);
  });
  if (!process.scopes.empty()) page.line(2, "Scopes");
  page.some(3, process.scopes, kMostRows, [&](const ScopeUse& scope) { show_scope(page, scope); });
  if (!process.residency.empty()) page.line(2, "Models on demand");
  page.some(3, process.residency, kMostRows, [&](const ModelUse& use) {
    page.paragraph(use.name.empty() ? 3 : 5, title_of(use) + ": " + describe(use), 4);
  });
  page.some(2, process.notices, kMostRows, [&](const std::string& notice) { page.paragraph(2, "Note: " + notice); });
}

}  // namespace

std::string render_text(const Report& report, bool colour) {
  Page page(colour);
  const auto show_ends = [&](bool of_the_dead) {
    size_t shown = 0;
    for (const ProcessReport& process : report.processes) {
      const std::string end = has_died(process) == of_the_dead ? describe_end(process, report) : "";
      if (!end.empty() && shown++ < kMostProcesses) page.paragraph(0, end);
    }
  };
  show_ends(true);
  page.line(0, strf("Verdict: {}. {}", name_of(report.verdict), explain_verdict(report)), style_of(report.verdict));
  show_ends(false);
  size_t number = 0;
  page.some(0, report.findings, kMostFindings,
            [&](const Finding& finding) { show_finding(page, finding, ++number, report); });
  if (!report.rules.empty()) page.gap();
  page.some(0, report.rules, 4 * kMostRows, [&](const RuleUse& use) { page.paragraph(0, describe(use), 3); });
  if (report.processes.size() > 1) {
    page.gap();
    page.line(0, strf("{} processes, {} in all with shared pages counted once", with_commas(report.processes.size()),
                      format_size(total_bytes(report))));
  }
  std::vector<const ProcessReport*> largest;
  largest.reserve(report.processes.size());
  for (const ProcessReport& process : report.processes) largest.push_back(&process);
  sort_stably(largest, std::greater{}, &ProcessReport::peak_resident_bytes);
  page.some(0, largest, kMostProcesses, [&](const ProcessReport* process) { show_process(page, *process, report); });
  if (!report.notices.empty()) page.gap();
  page.some(0, report.notices, kMostRows, [&](const std::string& notice) { page.paragraph(0, "Note: " + notice); });
  return page.text();
}

}  // namespace tenure::report
