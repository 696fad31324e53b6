// Each detector reads one process's history and adds what it finds.
#pragma once

#include "report/code/sites.hpp"
#include "report/report.hpp"
#include "report/series/history.hpp"
#include "report/series/site_groups.hpp"

namespace tenure::report {

struct Analysis {
  const History& history;
  Sites& sites;
  ProcessReport& process;
  std::vector<Finding> findings;
  uint64_t excused_bytes = 0;  // they grew, and are no finding
  // Of some series. Each becomes a notice, unless a finding turns out to be about those.
  std::vector<std::pair<std::vector<uint32_t>, std::string>> remarks;
  const std::vector<SiteGroup> groups = group_by_site(history, sites);

  // A new finding about a series, with its site and stack filled in.
  Finding& add(const char* kind, const record::SeriesKey& key) { return findings.emplace_back(describe(kind, key)); }
  Finding describe(const char* kind, const record::SeriesKey& key) const;
  bool has_finding_on(std::span<const uint32_t> series) const;
};

// First, since the others compare with the resident memory.
void build_accounts(Analysis& analysis);
void find_leaks(Analysis& analysis);
// Gives the leaks their holders, and another kind to those that the holders explain.
void weigh_holders(Analysis& analysis);
// The same for one. False if a note says all that there is to say.
bool weigh_leak(Analysis& analysis, Finding& leak);
// After the sites' findings, since it looks for what those do not explain. So does find_peak.
void find_growth(Analysis& analysis);
void find_peak(Analysis& analysis);
// A refusal of malloc or mmap that the program outlived becomes a note.
void weigh_refusals(Analysis& analysis);
// Last: why it died, or when it will reach its limit.
void explain_end(Analysis& analysis);
void find_model_copies(Analysis& analysis);
void find_garbage(Analysis& analysis);
void take_census(Analysis& analysis);
// After an attach, a site may seem to grow while it only takes the place of what was never seen. This notes that.
bool only_replaces_earlier(Analysis& analysis, const Finding& leak);
// After take_census.
void account_for_earlier(Analysis& analysis);
// After find_leaks, since a cache that grows with a leak is part of that leak.
void find_idle_caches(Analysis& analysis);
// Last, since it adds to the leaks, and says whether stacks were left out.
void find_incidents(Analysis& analysis);
void list_holdings(Analysis& analysis);
void list_scopes(Analysis& analysis);
void list_model_sets(Analysis& analysis);
void find_malloc_retention(Analysis& analysis);
void find_thread_growth(Analysis& analysis);

// What to do about a finding, in the language of its site.
std::string advice_for(const Finding& finding);

}  // namespace tenure::report
