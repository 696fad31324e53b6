#include "cli/live_report.hpp"

#include <algorithm>

#include "report/analyse.hpp"
#include "report/current.hpp"
#include "report/merge.hpp"

namespace tenure::cli {

std::shared_ptr<const report::Report> LiveReport::current() {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point start = Clock::now();
  if (start < stale_at_) return report_;
  record::Recording recording = record::read_recording(path_);
  report::keep_current(recording,
                       std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  report_ = std::make_shared<report::Report>(
      report::merge_workers(report::analyse(recording, report::Detail::kStacks, symbolizer_, own_)));
  // It runs beside the program that it watches, so a large recording is read less often.
  constexpr int kRestPerWork = 4;
  const Clock::time_point end = Clock::now();
  stale_at_ = end + std::max<Duration>(fresh_for_, kRestPerWork * (end - start));
  return report_;
}

}  // namespace tenure::cli
