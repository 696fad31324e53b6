#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "report/detectors.hpp"

namespace tenure::report {
namespace {

using record::Series;

struct Member {
  const Series* series;
  Course course;
};

// One line is reached through many stacks. Each may hold too little to show a trend, and users think in lines.
std::vector<std::vector<Member>> group_by_site(Inquiry& inquiry) {
  using Key = std::tuple<std::string, std::string, std::string, record::Origin, bool>;
  std::map<Key, std::vector<Member>> groups;
  for (const Series& series : inquiry.history.recording().series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects) continue;
    const Course course = inquiry.history.course_of(std::array{&series});
    if (course.held.count == 0 && course.held.bytes == 0) continue;
    const std::optional<Frame> site = inquiry.sites.site_of(key.stack);
    // Without a site there is nothing to say that two stacks, or two scopes, are the same fault.
    const std::string place = site ? site->file + describe(*site) : strf("{} {}", uint32_t(key.stack), key.scope);
    groups[{place, key.type, key.space, key.origin, key.accuracy == record::Accuracy::kSampled}].push_back(
        {&series, course});
  }
  std::vector<std::vector<Member>> result;
  result.reserve(groups.size());
  for (auto& [key, members] : groups) result.push_back(std::move(members));
  return result;
}

template <class Filter>
Course course_where(const History& history, const std::vector<Member>& members, Filter filter) {
  std::vector<const Series*> series;
  for (const Member& member : members) {
    if (filter(member)) series.push_back(member.series);
  }
  return series.empty() ? Course{} : history.course_of(series);
}

void judge_site(Inquiry& inquiry, std::vector<Member>& members) {
  const auto everyone = [](const Member&) { return true; };
  Course course = members.size() == 1 ? members.front().course : course_where(inquiry.history, members, everyone);
  if (!course.leaking && std::ranges::any_of(members, [](const Member& one) { return one.course.leaking; })) {
    // Innocent callers of the same line drown the trend, so they are left out.
    std::erase_if(members, [](const Member& one) { return !one.course.leaking; });
    course = {.leaking = true};
    for (const Member& member : members) {
      course.held += member.course.held;
      course.bytes_per_second += member.course.bytes_per_second;
      course.count_per_second += member.course.count_per_second;
    }
  }
  const record::SeriesKey& key = std::ranges::max_element(members, {}, [](const Member& one) {
                                   return std::tuple(one.course.leaking, one.course.held.bytes, one.course.held.count);
                                 })->series->key;
  if (course.rose_until_idle && key.accuracy != record::Accuracy::kSampled) {
    const std::optional<Frame> site = inquiry.sites.site_of(key.stack);
    inquiry.process.notices.push_back(
        strf("{} objects{} grew to {} while the process was busy, which was too brief to tell a leak from a cache.",
             key.type, site ? " from " + describe(*site) : "", with_commas(course.held.count)));
  }
  if (!course.leaking) return;
  Finding& finding = inquiry.add(kLeak, key);
  finding.live_count = course.held.count;
  finding.live_bytes = course.held.bytes;
  finding.bytes_per_second = course.bytes_per_second;
  finding.count_per_second = course.count_per_second;
  const Course borrowed = course_where(inquiry.history, members, [](auto& one) { return one.series->key.borrowed; });
  finding.borrowed_bytes = std::min(finding.live_bytes, borrowed.held.bytes);
  for (const Member& member : members) finding.accuracy = std::max(finding.accuracy, member.series->key.accuracy);
}

}  // namespace

void find_leaks(Inquiry& inquiry) {
  if (inquiry.process.duration < kShortestJudgedRun) return;
  for (std::vector<Member>& members : group_by_site(inquiry)) judge_site(inquiry, members);
}

}  // namespace tenure::report
