#include "report/series/history.hpp"

#include <algorithm>
#include <csignal>
#include <numeric>

#include "base/arithmetic.hpp"
#include "report/series/trend.hpp"

namespace tenure::report {
namespace {

using record::Reading;
using record::Series;
using record::Subject;

constexpr double kBusyPoints = 240;
// Near the end, each step takes this share of the time that is left, so that a late leak has points of its own.
constexpr double kShareOfRest = 1.0 / 24;
constexpr size_t kExitPoints = 64;
constexpr Duration kLastingLevel = std::chrono::milliseconds(1500);
// Growth through this much work is a leak, however long the process idled afterwards.
constexpr double kConvincingBusySeconds = 20;
// A program may take this long to shut down after its last request.
constexpr double kLongestShutdownSeconds = 2.5;
constexpr uint64_t kFewBlocks = 16;
constexpr double kSamplingGrain = 512 * kKiB;
// Sampling sees one block in about 512 KiB, so a smaller rise can be chance.
constexpr double kLeastSampledRise = 6 * kMiB;

bool is_sampled(const record::SeriesKey& key) { return key.accuracy == record::Accuracy::kSampled; }

std::vector<size_t> samples_between(size_t first, size_t end) {
  std::vector<size_t> samples(end - first);
  std::iota(samples.begin(), samples.end(), first);
  return samples;
}

double old_count(const Reading& reading) {
  return static_cast<double>(reading.count - std::min(reading.count, reading.young_count));
}

uint64_t exact_old_bytes(const Reading& reading) { return saturating_sub(reading.bytes, reading.young_bytes); }

double old_bytes(const Reading& reading) { return static_cast<double>(exact_old_bytes(reading)); }

}  // namespace

std::vector<Reading> sum_at(std::span<const Series* const> series, std::span<const size_t> samples) {
  std::vector<Reading> sum(samples.size());
  for (const Series* one : series) {
    const std::vector<Reading> readings = one->at(samples);
    for (size_t at = 0; at < sum.size(); ++at) sum[at] += readings[at];
  }
  return sum;
}

template <class IsBusy>
History::Schedule History::spread_over(size_t last, IsBusy is_busy) const {
  const std::vector<Duration>& times = recording_.times;
  const auto busy_seconds = [&](size_t sample) {
    return is_busy(sample) ? to_seconds(times[sample] - times[sample - 1]) : 0.0;
  };
  double total = 0;
  for (size_t sample = 1; sample <= last; ++sample) total += busy_seconds(sample);
  Schedule schedule;
  double clock = 0;
  for (size_t sample = 1; sample <= last; ++sample) {
    clock += busy_seconds(sample);
    const double since = clock - (schedule.busy.empty() ? 0 : schedule.busy_seconds.back());
    if (since <= 0 || since < std::min(total / kBusyPoints, (total - clock) * kShareOfRest)) continue;
    schedule.busy.push_back(sample);
    schedule.busy_seconds.push_back(clock);
  }
  return schedule;
}

History::History(const record::ProcessRecording& recording) : recording_(recording) {
  const std::vector<Duration>& times = recording.times;
  const size_t last = times.empty() ? 0 : times.size() - 1;
  last_at_work_ = last;
  // After Ctrl-C, a runtime cleans up and then lets the signal end it.
  const bool was_asked_to_end = recording.fate.how == record::Fate::How::kSignal && recording.fate.number == SIGINT;
  if ((recording.ending == record::Ending::kExited || was_asked_to_end) && !times.empty()) {
    using namespace std::chrono_literals;
    // The last walk holds the exit up.
    Duration end = times.back();
    if (!recording.walks.empty() && recording.walks.back().occasion == record::Occasion::kEnding)
      end = std::clamp(recording.walks.back().time, times.front(), end);
    if (const Series* shutdown = figure(record::kShutdown)) {
      const uint64_t milliseconds = std::min<uint64_t>(shutdown->at(std::array{last}).front().count, end / 1ms);
      end = std::max<Duration>(std::chrono::milliseconds(milliseconds), times.front());
    }
    last_at_work_ = static_cast<size_t>(std::ranges::upper_bound(times, end) - times.begin()) - 1;
    const Duration exit_time = std::clamp<Duration>(end / 5, 200ms, std::clamp<Duration>(end / 100, 2500ms, 30s));
    const auto began = static_cast<size_t>(std::ranges::upper_bound(times, end - exit_time) - times.begin());
    const size_t first = began ? began - 1 : 0;
    for (size_t sample = first; sample < last; sample += 1 + (last - first) / kExitPoints) exit_.push_back(sample);
  }
  exit_.push_back(last);
  settled_ = find_settled_sample();
  wall_samples_ = spread_over(std::min(settled_, last_at_work_), [](size_t) { return true; }).busy;
}

// Exit shows as a fall in resident memory and engine caches, or in the used part of a device's cache, or as blocks that
// go back to malloc. The last sample itself comes after all exit handlers.
size_t History::find_settled_sample() const {
  if (exit_.size() == 1) return exit_.back();
  std::vector<const Series*> watched;
  std::vector<const Series*> on_devices;
  std::vector<const Series*> in_malloc;
  std::vector<const Series*> free_in_malloc;
  const Series* resident = figure(record::kResident);
  if (const Series* free = figure(record::kMallocFree)) free_in_malloc.push_back(free);
  for (const Series& series : recording_.series) {
    if (series.key.subject == Subject::kObjects && series.key.space == "host" &&
        series.key.type != record::kMapping.name)
      in_malloc.push_back(&series);
    if (series.key.subject == Subject::kCache || &series == resident) watched.push_back(&series);
    if (series.key.subject == Subject::kCache && series.key.space != "host") on_devices.push_back(&series);
  }
  const std::vector<Reading> readings = sum_at(watched, exit_);
  const std::vector<Reading> devices = sum_at(on_devices, exit_);
  const std::vector<Reading> blocks = sum_at(in_malloc, exit_);
  const std::vector<Reading> idle = sum_at(free_in_malloc, exit_);
  // A level that has lasted for a while is no exit: the program gave memory back, and went on.
  const auto is_falling = [&](size_t at) {
    size_t before = at;
    while (before > 0 && recording_.times[exit_[at]] - recording_.times[exit_[before]] < kLastingLevel) --before;
    const auto fell = [](uint64_t from, uint64_t to) {
      return static_cast<double>(to) < 0.95 * static_cast<double>(from);
    };
    // A survey can come seconds after the frees that it finds, so the blocks must have gone in this time too.
    const uint64_t freed = std::min(saturating_sub(exact_old_bytes(blocks[before]), exact_old_bytes(blocks[at])),
                                    saturating_sub(idle[at].bytes, idle[before].bytes));
    return fell(readings[before].bytes, saturating_sub(readings[at].bytes, freed)) ||
           fell(devices[before].used_bytes, devices[at].used_bytes);
  };
  size_t at = exit_.size() - (recording_.duration() < std::chrono::seconds(1) ? 1 : 2);
  // On a busy machine, an interpreter's shutdown has levels that last too.
  while (at > 0 && figure(record::kShutdown) && exit_[at - 1] > last_at_work_) --at;
  while (at > 0 && is_falling(at)) --at;
  return exit_[at];
}

std::vector<size_t> History::settled_samples(size_t count) const {
  return samples_between(settled_ + 1 - std::min(count, settled_ + 1), settled_ + 1);
}

uint64_t History::allocations_after_warm_up() const {
  const std::vector<Duration>& times = recording_.times;
  if (times.empty()) return 0;
  const auto warm = static_cast<size_t>(std::ranges::lower_bound(times, times[last_at_work_] / 3) - times.begin());
  uint64_t count = 0;
  for (const Series& series : recording_.series) {
    if (series.key.subject != Subject::kFigure || series.key.type != record::kActivity) continue;
    const std::vector<Reading> ends = series.at(std::array{std::min(warm, last_at_work_), last_at_work_});
    count += ends.back().count - std::min(ends.back().count, ends.front().count);
  }
  return count;
}

const Series* History::figure(std::string_view type) const {
  const auto found = std::ranges::find_if(recording_.series, [&](const Series& series) {
    return series.key.subject == Subject::kFigure && series.key.type == type;
  });
  return found == recording_.series.end() ? nullptr : &*found;
}

const History::Schedule& History::schedule_for(const record::SeriesKey& key) const {
  const auto [entry, is_new] = schedules_.try_emplace({key.origin, is_sampled(key)});
  Schedule& schedule = entry->second;
  if (!is_new) return schedule;

  const std::vector<Duration>& times = recording_.times;
  std::vector<uint64_t> made(times.size());
  bool counted = false;
  for (const Series& series : recording_.series) {
    if (series.key.subject == Subject::kFigure && series.key.type == record::kActivity &&
        series.key.origin == key.origin && is_sampled(series.key) == is_sampled(key)) {
      series.add_counts_to(made);
      counted = true;
    }
  }
  schedule = spread_over(last_at_work_, [&](size_t sample) { return !counted || made[sample] != 0; });
  std::ranges::set_union(schedule.busy, exit_, std::back_inserter(schedule.all));
  return schedule;
}

std::vector<uint64_t> History::course_of(std::span<const Series* const> series) const {
  std::vector<size_t> samples = schedule_for(series.front()->key).busy;
  std::erase_if(samples, [&](size_t sample) { return sample >= settled_; });
  samples.push_back(settled_);
  std::vector<uint64_t> course;
  for (const Reading& reading : sum_at(series, samples)) course.push_back(exact_old_bytes(reading));
  return course;
}

Trend History::trend_of(std::span<const Series* const> series) const {
  const record::SeriesKey& key = series.front()->key;
  const Schedule& schedule = schedule_for(key);
  const std::vector<Reading> readings = sum_at(series, schedule.all);
  const auto reading_at = [&](size_t sample) -> const Reading& {
    return readings[static_cast<size_t>(std::ranges::lower_bound(schedule.all, sample) - schedule.all.begin())];
  };

  // Many programs free everything on the way out, so a large fall at the very end is left out.
  size_t end = exit_.back();
  for (const size_t sample : exit_) {
    const Reading& then = reading_at(sample);
    // Work in flight ends, and that is no clean-up.
    const bool fell = old_count(then) > 0 && reading_at(exit_.back()).count < then.count / 2 + then.count % 2;
    if (fell && std::pair(old_count(then), old_bytes(then)) >=
                    std::pair(old_count(reading_at(end)), old_bytes(reading_at(end)))) {
      end = sample;
    }
  }
  // That may have been a moment with temporaries. A later level, hardly lower, that has lasted is what was kept.
  const double most = old_count(reading_at(end));
  for (size_t at = 1; at < exit_.size() && exit_[at] <= last_at_work_; ++at) {
    const Reading& then = reading_at(exit_[at]);
    if (exit_[at] > end && then == reading_at(exit_[at - 1]) && old_count(then) >= 0.85 * most) end = exit_[at];
  }
  Trend trend{.held = reading_at(end)};
  trend.peak_bytes = std::ranges::max(readings, {}, &Reading::bytes).bytes;
  if (trend.held.count == 0 && trend.held.bytes == 0) return trend;

  const auto judge = [&](double (*measure)(const Reading&), uint64_t kept, double least_rise) {
    std::vector<Point> points;
    for (size_t at = 0; at < schedule.busy.size() && schedule.busy[at] <= end; ++at) {
      const size_t sample = schedule.busy[at];
      points.push_back({schedule.busy_seconds[at], to_seconds(recording_.times[sample]), measure(reading_at(sample))});
    }
    const Growth growth =
        judge_growth(points, static_cast<double>(kept), least_rise, is_sampled(key) ? kSamplingGrain : 0);
    if (const Climb climb = climb_of(points, static_cast<double>(kept)); climb.steps > trend.climb.steps)
      trend.climb = climb;
    trend.levels_off = growth.levels_off;
    if (!growth.rising) return growth.levels_off;
    const Point& last = points.back();
    const double run = to_seconds(recording_.times[std::min(end, last_at_work_)]);
    const bool idled = run - last.seconds > std::min(run / 2, std::max(run / 5, kLongestShutdownSeconds)) ||
                       last.seconds - points.front().seconds < std::min(run / 4, 2.0);
    trend.rose_until_idle = idled && last.busy_seconds < kConvincingBusySeconds;
    trend.leaking = !trend.rose_until_idle;
    const Reading change = reading_at(schedule.busy[points.size() - 1]) - reading_at(schedule.busy[growth.from]);
    const double seconds = last.seconds - points[growth.from].seconds;
    trend.bytes_per_second = std::max(0.0, static_cast<double>(static_cast<int64_t>(change.bytes)) / seconds);
    trend.count_per_second = std::max(0.0, static_cast<double>(static_cast<int64_t>(change.count)) / seconds);
    return true;
  };
  if (is_sampled(key)) {
    // A block that realloc moves is always young.
    const auto all_bytes = [](const Reading& reading) { return static_cast<double>(reading.bytes); };
    if (!judge(old_bytes, trend.held.bytes, kLeastSampledRise) && trend.held.count <= kFewBlocks)
      judge(all_bytes, trend.held.bytes, 2 * kLeastSampledRise);
  } else if (!judge(old_count, trend.held.count, 1)) {
    // No more objects, but larger ones. The sizes in a full cache wander, so only a large rise counts.
    judge(old_bytes, trend.held.bytes, static_cast<double>(std::max(kMiB, trend.held.bytes / 3)));
  }
  return trend;
}

}  // namespace tenure::report
