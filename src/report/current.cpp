#include "report/current.hpp"

#include <algorithm>

namespace tenure::report {
namespace {

using record::ProcessRecording;

double last_heard(const ProcessRecording& one) {
  return static_cast<double>(one.process.start_unix_ms) / 1000 + to_seconds(one.duration());
}

// A killed process leaves no mark, but it misses its samples.
double patience(const ProcessRecording& one) {
  constexpr double kLeastSeconds = 30;
  const size_t samples = one.times.size();
  return kLeastSeconds + (samples < 2 ? 0 : 2 * to_seconds(one.times[samples - 1] - one.times[samples - 2]));
}

}  // namespace

bool is_running(const ProcessRecording& process, double now_unix_seconds) {
  return process.ending == record::Ending::kOpen && process.fate.how == record::Fate::How::kUnknown &&
         now_unix_seconds - last_heard(process) <= patience(process);
}

void keep_current(record::Recording& recording, double now_unix_seconds) {
  const auto runs = [&](const ProcessRecording& one) { return is_running(one, now_unix_seconds); };
  double newest = 0;
  for (const ProcessRecording& one : recording.processes) {
    if (runs(one)) newest = std::max(newest, last_heard(one));
  }
  // A shell that ends just after its child may leave no mark, and must not hide that child.
  constexpr double kGraceSeconds = 5;
  std::erase_if(recording.processes,
                [&](const auto& one) { return !runs(one) && newest - last_heard(one) > kGraceSeconds; });
}

}  // namespace tenure::report
