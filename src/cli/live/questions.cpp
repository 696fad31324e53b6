#include "cli/live/questions.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "cli/run/lookout.hpp"
#include "cli/words.hpp"
#include "report/analyse.hpp"

namespace tenure::cli {
namespace {

using namespace std::chrono_literals;

// The agent gives up on a walk before this.
constexpr Duration kLongestWait = 100s;
constexpr Duration kLongestSilence = 15s;

bool is_left(const std::string& file, const record::Request& request) {
  return read_file(file + std::string(record::kRequestSuffix)) == record::encode(request);
}

std::optional<std::string> wait_for_answer(const attach::Process& process, const std::string& file,
                                           const record::Request& request, const std::function<bool()>& refresh) {
  const Clock::time_point began = Clock::now();
  Clock::time_point heard = began;
  for (Duration last_sample{};; std::this_thread::sleep_for(50ms)) {
    // `tenure run` may have replaced it with a request of its own.
    if (!is_left(file, request) && !record::leave_request(file, request))
      throw InputError(strf("cannot leave a request beside {}: {}", printable(file), errno_text(errno)));
    const bool may_wait = refresh();
    const record::ProcessRecording recording = std::move(record::read_recording(file).processes.front());
    if (std::ranges::count(recording.walks, request.ticket, &record::Walk::ticket)) return std::nullopt;
    if (std::exchange(last_sample, recording.duration()) != recording.duration()) heard = Clock::now();
    const bool has_ended = recording.ending != record::Ending::kOpen || !process.is_alive();
    if (has_ended || !may_wait || Clock::now() - heard > kLongestSilence || Clock::now() - began > kLongestWait) {
      return strf("Process {} {}, so this report is of what it had recorded before.", process.pid(),
                  has_ended ? "ended or stopped recording before it answered" : "did not answer");
    }
  }
}

}  // namespace

pid_t parse_pid(const std::string& text) {
  const pid_t pid = number_in<pid_t>(text).value_or(0);
  if (pid <= 0) throw InputError(strf("'{}' is not a process id", printable(text)));
  return pid;
}

std::optional<std::string> ask(const attach::Process& process, const std::string& file, const Question& question,
                               const std::function<bool()>& refresh) {
  report::Symbolizer symbolizer;
  report::Suspicions found = report::find_suspicions(record::read_recording(file).processes.front(), question.curiosity,
                                                     symbolizer, question.own);
  if (found.list.empty() && question.curiosity == report::Curiosity::kWhatLooksWrong) return std::nullopt;
  record::Request request{.ticket = new_ticket(), .wants_keys = question.wants_keys, .own = std::move(found.own_homes)};
  for (report::Suspicion& one : found.list) request.suspects.push_back(std::move(one.suspect));
  std::optional<std::string> failure = wait_for_answer(process, file, request, refresh);
  if (is_left(file, request)) unlink((file + std::string(record::kRequestSuffix)).c_str());
  return failure;
}

report::Report report_on(const attach::Inside& inside, const record::Recording& recording,
                         std::span<const std::string> own) {
  report::Symbolizer::Opener opener;
  if (inside.is_apart()) opener = [&](const std::string& path) { return inside.open_loaded(path); };
  report::Symbolizer symbolizer(true, opener);
  report::Report result = report::analyse(recording, report::Detail::kFindings, symbolizer, own);
  const auto rename = [&](uint32_t& pid) {
    if (std::cmp_equal(pid, inside.process().inner_pid())) pid = static_cast<uint32_t>(inside.process().pid());
  };
  for (report::ProcessReport& process : result.processes) rename(process.process.pid);
  for (report::Finding& finding : result.findings) rename(finding.pid);
  return result;
}

}  // namespace tenure::cli
