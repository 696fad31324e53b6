#include "cli/attach_command.hpp"

#include <csignal>
#include <filesystem>
#include <memory>

#include "attach/visit.hpp"
#include "base/text.hpp"
#include "cli/post_mortem.hpp"
#include "cli/questions.hpp"
#include "cli/recording_folder.hpp"
#include "cli/terminal.hpp"
#include "report/formats.hpp"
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

void watch(const attach::Inside& inside, const Folder& folder, const AttachOptions& options,
           std::optional<Duration> duration) {
  const attach::Process& process = inside.process();
  const OutOfMemoryKills kills(process.pid());
  const Interruptions interruptions;
  attach::Visit visit(inside, library_folder(), folder.path, attach::Visit::IfTaken::kRefuse);
  say(strf("attached to process {}; the report comes {}at Ctrl-C", process.pid(),
           duration ? strf("after {}, or ", format_time(*duration)) : ""));
  const bool wants_holders = options.holders != "never";
  {
    Lookout lookout({std::filesystem::absolute(folder.path), options.own, wants_holders, options.keys, {}});
    lookout.start();
    const Clock::time_point began = Clock::now();
    while (process.is_alive() && (!duration || Clock::now() - began < *duration) && !interruptions.comes_within(50ms))
      visit.update();
  }
  visit.update();
  if (wants_holders && process.is_alive()) {
    ask(process, visit.file(), {report::Curiosity::kWhatLooksWrong, options.own, options.keys}, [&] {
      visit.update();
      return !interruptions.comes_within(0ms);
    });
  }
  if (process.is_alive()) return record_fate(visit.file(), {How::kLeftRunning});
  visit.update();
  if (record::read_recording(visit.file()).processes.front().ending == record::Ending::kExited) return;
  record_fate(visit.file(),
              kills.have_happened_since() ? record::Fate{How::kKilledForMemory, SIGKILL} : record::Fate{How::kGone});
}

int attach_to(const AttachOptions& options) {
  const std::optional<Duration> duration =
      options.duration ? std::optional(parse_time(*options.duration)) : std::nullopt;
  const attach::Process process(parse_pid(*options.pid));
  process.check();
  const attach::Inside inside(process);
  const Folder folder = take_folder(options.output, kRunsKeptByDefault);
  try {
    watch(inside, folder, options, duration);
  } catch (const InputError&) {
    folder.remove_if_unused();
    throw;
  }
  const report::Report result =
      report::merge_workers(report_on(inside, record::read_recording(folder.path), options.own));
  write_result(report::render_text(result, wants_colour(STDOUT_FILENO)));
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
