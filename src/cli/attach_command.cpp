#include <sys/wait.h>
#include <climits>
#include <csignal>
#include <filesystem>
#include <memory>

#include "attach/exit_status.hpp"
#include "attach/visit.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/live/questions.hpp"
#include "cli/run/post_mortem.hpp"
#include "cli/run/recording_folder.hpp"
#include "cli/terminal.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"

namespace tenure::cli {
namespace {

using namespace std::chrono_literals;
using How = record::Fate::How;

struct AttachOptions {
  std::optional<std::string> pid;
  std::optional<std::string> output;
  std::optional<std::string> duration;
  std::optional<std::string> holders;
  std::vector<std::string> own;
  bool keys = false;
};

// Ctrl-C and its kin end the watch, and the report is still made.
class Interruptions {
 public:
  Interruptions() {
    sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, signal);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool comes_within(std::chrono::milliseconds time) const {
    const timespec patience{0, std::chrono::nanoseconds(time).count()};
    return sigtimedwait(&signals_, nullptr, &patience) > 0;
  }

 private:
  sigset_t signals_{};
};

record::Fate fate_from(const attach::ExitStatus& end, const OutOfMemoryKills& kills) {
  const std::optional<int> status = end.get();
  if (!status)
    return kills.have_happened_since() ? record::Fate{How::kKilledForMemory, SIGKILL} : record::Fate{How::kGone};
  return fate_of({.status = WEXITSTATUS(*status), .signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0}, kills);
}

void watch(const attach::Process& process, attach::Visit& visit, const Folder& folder, const AttachOptions& options,
           std::optional<Duration> duration) {
  const OutOfMemoryKills kills(process.pid());
  const attach::ExitStatus end(process.pid());
  const Interruptions interruptions;
  // What the kernel has told the program at its start differs after an exec.
  const auto is_there = [&, start = process.file("auxv")] {
    return process.is_alive() && process.file("auxv") == start;
  };
  visit.begin(library_folder(), folder.path);
  say(strf("attached to process {}; the report comes {}at Ctrl-C", process.pid(),
           duration ? strf("after {}, or ", format_time(*duration)) : ""));
  const bool wants_holders = options.holders != "never";
  {
    Lookout lookout({std::filesystem::absolute(folder.path), options.own, wants_holders, options.keys, {}});
    lookout.start();
    const Clock::time_point began = Clock::now();
    while (is_there() && (!duration || Clock::now() - began < *duration) && !interruptions.comes_within(50ms))
      visit.update();
  }
  visit.update();
  if (wants_holders && is_there()) {
    ask(process, visit.file(), {report::Curiosity::kWhatLooksWrong, options.own, options.keys}, [&] {
      visit.update();
      return is_there() && !interruptions.comes_within(0ms);
    });
  }
  // One that is ending has no memory any more.
  for (int waits = 0; waits < 500 && process.is_alive() && process.status("VmRSS:").empty(); ++waits) usleep(10'000);
  visit.update();
  if (process.is_alive()) {
    if (!is_there())
      say(strf("process {} has started another program, which is not watched. Attach again for that", process.pid()));
    return record_fate(visit.file(), {How::kLeftRunning});
  }
  const record::Fate fate = fate_from(end, kills);
  if (fate.how != How::kGone ||
      record::read_recording(visit.file()).processes.front().ending != record::Ending::kExited)
    record_fate(visit.file(), fate);
}

Folder record_visit(const attach::Inside& inside, const AttachOptions& options) {
  const std::optional<Duration> duration =
      options.duration ? std::optional(parse_time(*options.duration)) : std::nullopt;
  attach::Visit visit(inside, attach::Visit::IfTaken::kRefuse);
  // The folder may be a service's, whose --keep is not known here.
  Folder folder = take_folder(options.output, UINT_MAX);
  if (!folder.earlier_run.empty()) say("the earlier recording has moved to " + printable(folder.earlier_run));
  try {
    watch(inside.process(), visit, folder, options, duration);
  } catch (const InputError&) {
    folder.remove_if_unused();
    throw;
  }
  return folder;
}

int attach_to(const AttachOptions& options) {
  const attach::Process process(parse_pid(*options.pid));
  const attach::Inside inside(process);
  const Folder folder = record_visit(inside, options);
  const report::Report result =
      report::merge_workers(report_on(inside, record::read_recording(folder.path), options.own));
  write_result(as_invoked(report::render_text(result, wants_colour(STDOUT_FILENO))));
  say("the recording is in " + printable(folder.path));
  return 0;
}

}  // namespace

Command attach_command() {
  const auto options = std::make_shared<AttachOptions>();
  return {.name = "attach",
          .summary = "Watch a process that is running already, and leave it running",
          .examples = "  tenure attach 4711 --for 30s\n  tenure attach 4711 -o recording",
          .options = {{"PID", "", "A Java, .NET, Python or native process", &options->pid},
                      {"-o,--output", "RECORDING", "The folder to record into; the default is tenure-DATE-TIME",
                       &options->output},
                      {"--for", "TIME", "How long to watch; the default is until Ctrl-C", &options->duration},
                      holders_option(options->holders),
                      keys_option(options->keys),
                      own_option(options->own)},
          .run = [options] { return attach_to(*options); }};
}

}  // namespace tenure::cli
