// Each detector reads one process's history and adds what it finds.
#pragma once

#include "report/history.hpp"
#include "report/report.hpp"
#include "report/sites.hpp"

namespace tenure::report {

struct Inquiry {
  const History& history;
  Sites& sites;
  ProcessReport& process;
  std::vector<Finding> findings;

  // A new finding about a series, with its site and stack filled in.
  Finding& add(const char* kind, const record::SeriesKey& key);
};

// First, since the others compare with the resident memory.
void draw_up_accounts(Inquiry& inquiry);
void find_leaks(Inquiry& inquiry);
// After find_leaks, since a cache that grows with a leak is part of that leak.
void find_idle_caches(Inquiry& inquiry);
// Last, since it adds to the leaks, and says whether stacks were left out.
void find_incidents(Inquiry& inquiry);
void list_holdings(Inquiry& inquiry);
void list_scopes(Inquiry& inquiry);
void find_malloc_retention(Inquiry& inquiry);
void find_thread_growth(Inquiry& inquiry);

// What to do about a finding, in the language of its site.
std::string advice_for(const Finding& finding);

}  // namespace tenure::report
