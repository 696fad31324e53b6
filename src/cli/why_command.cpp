#include "cli/why_command.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "cli/lookout.hpp"
#include "cli/terminal.hpp"
#include "record/environment.hpp"
#include "record/format.hpp"
#include "report/analyse.hpp"
#include "report/formats.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// The agent gives up on a walk before this.
constexpr Duration kLongestWait = 100s;
constexpr Duration kLongestSilence = 15s;

struct WhyOptions {
  std::optional<std::string> pid;
  std::optional<std::string> format;
  std::vector<std::string> own;
  bool keys = false;
};

pid_t parse_pid(const std::string& text) {
  pid_t pid = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), pid);
  if (error != std::errc{} || end != text.data() + text.size() || pid <= 0)
    throw InputError(strf("'{}' is not a process id", printable(text)));
  return pid;
}

// A server that sets its title overwrites its environment, so its ancestors are asked too.
std::string recording_folder(pid_t pid) {
  const std::string key = '\0' + std::string(record::kFolderVariable) + "=";
  for (pid_t at = pid; at > 0;) {
    const std::string environment = '\0' + proc::file_of(at, "environ");
    if (const size_t found = environment.find(key); found != std::string::npos)
      return fs::path(proc::path_of(at, "cwd")) / (environment.c_str() + found + key.size());
    at = static_cast<pid_t>(keyed_number(proc::file_of(at, "status"), "PPid:").value_or(0));
  }
  return {};
}

std::string file_of(pid_t pid) {
  struct stat status{};
  if (stat(proc::path_of(pid, "").c_str(), &status) != 0) throw InputError(strf("there is no process {}", pid));
  if (geteuid() != 0 && geteuid() != status.st_uid)
    throw InputError(strf("process {} belongs to another user; only that user or root may ask it", pid));
  const std::string folder = recording_folder(pid);
  std::string file = folder.empty() ? "" : newest_file(folder, pid);
  if (file.empty()) throw InputError(strf("process {} is not watched; start it with `tenure run`", pid));
  return file;
}

bool is_left(const std::string& file, const record::Request& request) {
  return read_file(file + std::string(record::kRequestSuffix)) == record::encode(request);
}

record::Recording ask(pid_t pid, const std::string& file, const record::Request& request) {
  const Clock::time_point began = Clock::now();
  Clock::time_point heard = began;
  for (Duration last_sample{};; std::this_thread::sleep_for(100ms)) {
    record::Recording recording = record::read_recording(file);
    const record::ProcessRecording& process = recording.processes.front();
    if (std::ranges::count(process.walks, request.ticket, &record::Walk::ticket)) return recording;
    if (std::exchange(last_sample, process.duration()) != process.duration()) heard = Clock::now();
    const bool has_ended = process.ending != record::Ending::kOpen || kill(pid, 0) != 0;
    if (has_ended || Clock::now() - heard > kLongestSilence || Clock::now() - began > kLongestWait) {
      recording.unreadable.push_back(
          strf("Process {} {}, so this report is of what it had recorded before.", pid,
               has_ended ? "ended or stopped recording before it answered" : "did not answer"));
      return recording;
    }
    // `tenure run` may have replaced it with a request of its own.
    if (!is_left(file, request) && !record::leave_request(file, request))
      throw InputError(strf("cannot leave a request beside {}: {}", printable(file), errno_text(errno)));
  }
}

int why(const WhyOptions& options) {
  const pid_t pid = parse_pid(*options.pid);
  const std::string file = file_of(pid);
  report::Symbolizer symbolizer;
  report::Suspicions found = report::find_suspicions(record::read_recording(file).processes.front(),
                                                     report::Curiosity::kLargestSitesToo, symbolizer, options.own);
  record::Request request{.ticket = new_ticket(), .wants_keys = options.keys, .own = std::move(found.own_homes)};
  for (report::Suspicion& one : found.list) request.suspects.push_back(std::move(one.suspect));
  const record::Recording recording = ask(pid, file, request);
  if (is_left(file, request)) unlink((file + std::string(record::kRequestSuffix)).c_str());
  const report::Report result = report::analyse(recording, report::Detail::kFindings, symbolizer, options.own);
  write_result(options.format == "json" ? report::render_json(result)
                                        : report::render_text(result, wants_colour(STDOUT_FILENO)));
  return 0;
}

}  // namespace

Command why_command() {
  const auto options = std::make_shared<WhyOptions>();
  return {.name = "why",
          .summary = "Ask a watched process who holds its native memory now",
          .examples = "  tenure why 4711\n  tenure why 4711 --format json",
          .options = {{"PID", "", "A process that runs under tenure run", &options->pid},
                      {"--format", "FORMAT", "The default is text", &options->format, {"text", "json"}},
                      keys_option(options->keys),
                      own_option(options->own)},
          .run = [options] { return why(*options); }};
}

}  // namespace tenure::cli
