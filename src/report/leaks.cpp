#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "record/adapter_types.hpp"
#include "report/detectors.hpp"
#include "report/owners.hpp"

namespace tenure::report {
namespace {

using record::Series;

constexpr Duration kLongestWarmUp = std::chrono::minutes(30);
// Leaks are compared in pairs.
constexpr size_t kMostSites = 1000;

struct Member {
  const Series* series;
  Course course;
};

struct GrowingSite {
  std::vector<Member> members;
  Course course;
};

// Compiled code and uncollected buffers pile up for minutes and then level off, and an import ends.
bool is_warm_up(const Inquiry& inquiry, const record::SeriesKey& key) {
  const record::ProcessRecording& recording = inquiry.history.recording();
  return key.subject == record::Subject::kObjects && key.accuracy == record::Accuracy::kSampled &&
         inquiry.process.duration < kLongestWarmUp &&
         (is_runtimes_own(recording, key.stack) || is_from_import(recording, key.stack));
}

// That growth may yet be a leak, such as of direct buffers that are kept, so the user is told how to find out.
void note_runtime_growth(Inquiry& inquiry) {
  constexpr uint64_t kWorthNoting = 24 * kMiB;
  const record::ProcessRecording& recording = inquiry.history.recording();
  if (recording.times.empty()) return;
  const size_t last = inquiry.history.settled_samples(1).back();
  uint64_t early = 0;
  uint64_t late = 0;
  for (const Series& series : recording.series) {
    if (!is_warm_up(inquiry, series.key) || !is_runtimes_own(recording, series.key.stack)) continue;
    const std::vector<record::Reading> readings = series.at(std::array{last / 3, last});
    early += readings.front().bytes;
    late += readings.back().bytes;
  }
  if (late < early + kWorthNoting) return;
  inquiry.process.notices.push_back(
      strf("The runtime's own malloc grew from about {} to about {} after warm-up. It holds compiled code and Java's "
           "direct buffers, which pile up until a collection, so it is judged only after 30 minutes. To tell sooner "
           "in Java, run `jcmd PID GC.run`: if the memory stays, something keeps the buffers.",
           format_size(early), format_size(late)));
}

// One line is reached through many stacks. Each may hold too little to show a trend, and users think in lines.
std::vector<std::vector<Member>> group_by_site(Inquiry& inquiry) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, record::Origin, bool>;
  std::set<std::string> places;
  std::map<Key, std::vector<Member>> groups;
  for (const Series& series : inquiry.history.recording().series) {
    const record::SeriesKey& key = series.key;
    if (key.subject != record::Subject::kObjects || is_warm_up(inquiry, key)) continue;
    const Course course = inquiry.history.course_of(std::array{&series});
    if (course.held.count == 0 && course.held.bytes == 0) continue;
    const std::optional<Frame> site = inquiry.sites.site_of(key.stack);
    // Without a site there is nothing to say that two stacks, or two scopes, are the same fault.
    const std::string place =
        site ? site->file + describe(*site) : strf("{} {}", static_cast<uint32_t>(key.stack), key.scope);
    groups[{*places.insert(place).first, key.type, key.space, key.origin, key.accuracy == record::Accuracy::kSampled}]
        .push_back({&series, course});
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

Course judge_site(const Inquiry& inquiry, std::vector<Member>& members) {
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
  return course;
}

void report_site(Inquiry& inquiry, const std::vector<Member>& members, const Course& course) {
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

// Objects are made of the driver's allocations, and both of what malloc and mmap give.
int level_of(const Finding& finding) {
  if (record::is_adapter_type(finding.type)) return 1;
  return finding.type == "malloc" || finding.type == "mmap" ? 0 : is_driver_call(finding.type) ? 1 : 2;
}

// An engine's leaked objects also show as growth in what the engine allocates from, often at an innocent line.
bool is_seen_again(const Finding& lower, const Finding& upper) {
  // A binding may adopt an engine's object under a pointer of its own.
  if (lower.origin == record::Origin::kLibrary) {
    return lower.accuracy == record::Accuracy::kDeclared && !engine_of_type(upper.type).empty() &&
           upper.origin == record::Origin::kAgent &&
           (lower.site ? lower.site == upper.site : lower.type == record::kWatchedArray && lower.space == upper.space);
  }
  if (level_of(lower) >= level_of(upper)) return false;
  if (lower.site && lower.site == upper.site) return true;
  if (record::is_adapter_type(lower.type)) return engine_of_type(lower.type) == engine_of_type(upper.type);
  if (level_of(lower) == 1) return lower.space == upper.space;
  const std::string_view engine = engine_of_type(upper.type);
  return !engine.empty() &&
         std::ranges::any_of(lower.stack, [&](const Frame& frame) { return engine_of_module(frame.module) == engine; });
}

}  // namespace

void find_leaks(Inquiry& inquiry) {
  if (inquiry.process.duration < kShortestJudgedRun) return;
  std::vector<GrowingSite> growing;
  for (std::vector<Member>& members : group_by_site(inquiry)) {
    const Course course = judge_site(inquiry, members);
    if (course.leaking || course.rose_until_idle) growing.push_back({std::move(members), course});
  }
  std::ranges::stable_sort(growing, std::greater{}, [](const GrowingSite& site) {
    return std::tuple(site.course.leaking, site.course.held.bytes, site.course.held.count);
  });
  if (growing.size() > kMostSites) {
    inquiry.process.notices.push_back(
        strf("{} sites grew. Only the {} largest are reported.", with_commas(growing.size()), with_commas(kMostSites)));
    growing.resize(kMostSites);
  }
  for (const GrowingSite& site : growing) report_site(inquiry, site.members, site.course);
  note_runtime_growth(inquiry);
  std::vector<Finding> objects;
  std::ranges::copy_if(inquiry.findings, std::back_inserter(objects),
                       [](const Finding& one) { return level_of(one) > 0; });
  std::erase_if(inquiry.findings, [&](const Finding& lower) {
    return (level_of(lower) < 2 || lower.accuracy == record::Accuracy::kDeclared) &&
           std::ranges::any_of(objects, [&](const Finding& upper) { return is_seen_again(lower, upper); });
  });
}

}  // namespace tenure::report
