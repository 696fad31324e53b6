// One line is reached through many stacks. Each may hold too little to show a trend, and users think in lines.
#pragma once

#include "report/code/sites.hpp"
#include "report/series/history.hpp"

namespace tenure::report {

struct Member {
  const record::Series* series;
  Trend trend;
};

// The series of one type that one site made.
using SiteGroup = std::vector<Member>;

// It leaves out warm-up.
std::vector<SiteGroup> group_by_site(const History& history, Sites& sites);

// Compiled code piles up for minutes and then levels off, and loading ends.
bool is_warm_up(const record::ProcessRecording& recording, const record::SeriesKey& key);

// The member that stands for the group.
const record::SeriesKey& key_of(const SiteGroup& group);
std::vector<const record::Series*> series_of(const SiteGroup& group);
// Sorted.
std::vector<uint32_t> indices_of(const record::ProcessRecording& recording, const SiteGroup& group);
bool overlap(std::span<const uint32_t> sorted, std::span<const uint32_t> others);

}  // namespace tenure::report
