#include "cli/live/live_report.hpp"

#include <algorithm>

#include "report/analyse.hpp"
#include "report/current.hpp"
#include "report/merge.hpp"

namespace tenure::cli {
namespace {

Duration sampling_interval(const record::Recording& recording) {
  Duration longest{};
  for (const record::ProcessRecording& process : recording.processes) {
    const std::vector<Duration>& times = process.times;
    if (times.size() >= 2) longest = std::max(longest, times.back() - times[times.size() - 2]);
  }
  return longest;
}

}  // namespace

std::shared_ptr<const Edition> LiveReport::current() {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point start = Clock::now();
  if (start < stale_at_) return edition_;
  record::Recording recording = record::read_recording(path_);
  report::keep_current(recording,
                       std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  report::Report report = report::merge_workers(report::analyse(recording, report::Detail::kStacks, symbolizer_, own_));
  // It runs beside the program that it watches, so a large recording is read less often.
  constexpr int kRestPerWork = 4;
  const Clock::time_point end = Clock::now();
  stale_at_ = end + std::max<Duration>(fresh_for_, kRestPerWork * (end - start));
  const auto pace = std::chrono::ceil<std::chrono::seconds>(sampling_interval(recording) + (stale_at_ - start));
  edition_ = std::make_shared<Edition>(Edition{std::move(report), pace});
  return edition_;
}

}  // namespace tenure::cli
