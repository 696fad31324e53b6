#include "cli/run/post_mortem.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "report/analyse.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"
#include "report/series/history.hpp"

namespace tenure::cli {

using How = record::Fate::How;

record::Fate fate_of(const Outcome& outcome, const OutOfMemoryKills& kills) {
  if (!outcome.signal) return {How::kExit, static_cast<uint32_t>(outcome.status)};
  const bool is_for_memory = outcome.signal == SIGKILL && kills.have_happened_since();
  return {is_for_memory ? How::kKilledForMemory : How::kSignal, static_cast<uint32_t>(outcome.signal)};
}

void record_fate(const std::string& path, record::Fate fate) try {
  if (path.empty()) return;
  const record::ProcessRecording process = std::move(record::read_recording(path).processes.front());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC));
  // A kill may have cut its last record short.
  if (file && process.ending != record::Ending::kDamaged &&
      ftruncate(file.get(), static_cast<off_t>(process.readable_bytes)) == 0)
    write_all(file.get(), record::Encoder::encode(fate));
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the report will say what cannot be read
}

void say_how_it_ended(const std::string& earlier_run, std::span<const std::string> own) try {
  record::Recording recording = record::read_recording(earlier_run);
  const auto was_seen_to_end = [](const record::ProcessRecording& one) { return one.fate.how != How::kUnknown; };
  if (recording.processes.front().ending != record::Ending::kOpen ||
      std::ranges::any_of(recording.processes, was_seen_to_end))
    return;
  // The others that were cut off with it ended the same way, and the largest is likeliest to be the cause.
  const auto size_at_end = [](const record::ProcessRecording& one) {
    const report::History history(one);
    const record::Series* resident = history.figure(record::kResident);
    return resident && one.ending == record::Ending::kOpen && !one.times.empty() ? history.settled(*resident).bytes : 0;
  };
  record::ProcessRecording& largest = *std::ranges::max_element(recording.processes, {}, size_at_end);
  record_fate(largest.path, largest.fate = {How::kGone});
  say(strf("the last run was cut off, as when its container is killed. It is now in {}, and ended like this:",
           printable(earlier_run)));
  write_all(STDERR_FILENO, report::render_text(report::merge_workers(report::analyse(recording, own)), false) + "\n");
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the service must start all the same
}

}  // namespace tenure::cli
