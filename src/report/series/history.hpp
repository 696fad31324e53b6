// A process's series, read at the few moments that matter.
#pragma once

#include <map>
#include <string_view>

#include "record/reader.hpp"
#include "report/series/trend.hpp"

namespace tenure::report {

// How one series, or the sum of several, went.
struct Trend {
  record::Reading held;  // at the end, but before any clean-up at exit
  uint64_t peak_bytes = 0;
  bool leaking = false;
  bool rose_until_idle = false;  // a leak and a cache that was still filling look alike
  bool levels_off = false;
  Climb climb;
  double bytes_per_second = 0;
  double count_per_second = 0;
};

std::vector<record::Reading> sum_at(std::span<const record::Series* const> series, std::span<const size_t> samples);

class History {
 public:
  explicit History(const record::ProcessRecording& recording);

  const record::ProcessRecording& recording() const { return recording_; }
  const record::Series* figure(std::string_view type) const;

  // The series must share their origin and accuracy.
  Trend trend_of(std::span<const record::Series* const> series) const;

  // What they held beyond work in flight, at a few hundred moments up to the settled one.
  std::vector<uint64_t> course_of(std::span<const record::Series* const> series) const;

  // A few hundred samples up to the settled one, busy or not. They lie closer together towards the end.
  const std::vector<size_t>& wall_samples() const { return wall_samples_; }

  // The objects made and the blocks sampled, after the first third of the time.
  uint64_t allocations_after_warm_up() const;

  // The last sample before the process began to exit, and up to `count - 1` before it, in rising order.
  std::vector<size_t> settled_samples(size_t count) const;
  record::Reading settled(const record::Series& series) const { return series.at(settled_samples(1)).back(); }

 private:
  // The samples at which one kind of series is read.
  struct Schedule {
    std::vector<size_t> busy;          // a few hundred, spread over the time in which objects were made
    std::vector<double> busy_seconds;  // for each of those
    std::vector<size_t> all;           // those and `exit_`
  };

  template <class IsBusy>
  Schedule spread_over(size_t last, IsBusy is_busy) const;
  const Schedule& schedule_for(const record::SeriesKey& key) const;
  size_t find_settled_sample() const;

  const record::ProcessRecording& recording_;
  std::vector<size_t> exit_;  // the samples in which the process may have been cleaning up, or just the last
  size_t settled_ = 0;
  size_t last_at_work_ = 0;  // the runtime had not begun to shut down
  std::vector<size_t> wall_samples_;
  mutable std::map<std::pair<record::Origin, bool>, Schedule> schedules_;
};

}  // namespace tenure::report
