#include <fcntl.h>

#include <filesystem>
#include <memory>
#include <utility>

#include "attach/visit.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/live/outside_view.hpp"
#include "cli/live/questions.hpp"
#include "cli/run/agent_variables.hpp"
#include "cli/run/outsiders.hpp"
#include "cli/terminal.hpp"
#include "record/environment.hpp"
#include "report/formats/formats.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

struct WhyOptions {
  std::optional<std::string> pid;
  std::optional<std::string> format;
  std::vector<std::string> own;
  bool keys = false;
};

class ScratchFolder {
 public:
  ScratchFolder() {
    if (!mkdtemp(path_.data())) throw std::runtime_error(strf("cannot create {}: {}", path_, errno_text(errno)));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = fs::temp_directory_path() / "tenure-why-XXXXXX";
};

// As the process names it. A server that sets its title overwrites its environment, so its ancestors are asked too.
std::string recording_folder(pid_t pid) {
  const std::string key = '\0' + std::string(record::kFolderVariable) + "=";
  for (pid_t at = pid; at > 0;) {
    const std::string environment = '\0' + proc::file_of(at, "environ");
    std::error_code absent;
    if (const size_t found = environment.find(key); found != std::string::npos)
      return fs::read_symlink(proc::path_of(at, "cwd"), absent) / (environment.c_str() + found + key.size());
    at = static_cast<pid_t>(keyed_number(proc::file_of(at, "status"), "PPid:").value_or(0));
  }
  return {};
}

report::Report answer_in(const std::string& file, const attach::Inside& inside, const WhyOptions& options,
                         const std::function<void()>& refresh) {
  const std::optional<std::string> failure =
      ask(inside.process(), file, {report::Curiosity::kLargestSitesToo, options.own, options.keys}, [&] {
        refresh();
        return true;
      });
  record::Recording recording = record::read_recording(file);
  if (failure) recording.unreadable.push_back(*failure);
  report::Report result = report_on(inside, recording, options.own);
  // Here they are the answer.
  for (report::Finding& entry : std::exchange(result.processes.front().census, {})) {
    entry.kind = record::kInUse;
    entry.pid = static_cast<uint32_t>(inside.process().pid());
    result.findings.push_back(std::move(entry));
  }
  return result;
}

// Nothing if it keeps no recording.
std::optional<report::Report> ask_watched(const attach::Inside& inside, const WhyOptions& options) {
  const attach::Process& process = inside.process();
  const std::string folder = recording_folder(process.pid());
  if (folder.empty() || !process.library("libtenure")) return std::nullopt;
  if (!inside.is_apart()) {
    const std::string file = newest_file(folder, process.inner_pid());
    return file.empty() ? std::nullopt : std::optional(answer_in(file, inside, options, [] {}));
  }
  const ScratchFolder scratch;
  attach::Mirror mirror(process.user(), inside.open(folder, O_PATH | O_DIRECTORY), scratch.path());
  const auto update = [&] { mirror.update(std::to_string(process.inner_pid())); };
  update();
  const std::string file = newest_file(scratch.path(), process.inner_pid());
  return file.empty() ? std::nullopt : std::optional(answer_in(file, inside, options, update));
}

report::Report answer(const attach::Process& process, const WhyOptions& options) try {
  process.check();
  const attach::Inside inside(process);
  if (std::optional<report::Report> result = ask_watched(inside, options)) return std::move(*result);
  const ScratchFolder scratch;
  attach::Visit visit(inside, attach::Visit::IfTaken::kReadAlong);
  visit.begin(library_folder(), scratch.path());
  return answer_in(visit.file(), inside, options, [&] { visit.update(); });
} catch (const attach::CannotEnter& refusal) {
  if (!process.is_alive()) throw InputError(strf("process {} has ended", process.pid()));
  return view_from_outside(process, refusal.reason);
}

int why(const WhyOptions& options) {
  const report::Report result = answer(attach::Process(parse_pid(*options.pid)), options);
  write_result(options.format == "json" ? report::render_json(result)
                                        : as_invoked(report::render_text(result, wants_colour(STDOUT_FILENO))));
  return 0;
}

}  // namespace

Command why_command() {
  const auto options = std::make_shared<WhyOptions>();
  return {.name = "why",
          .summary = "Ask a running process who holds its native memory now",
          .examples = "  tenure why 4711\n  tenure why 4711 --format json",
          .options = {{"PID", "", "Any process of yours, watched or not", &options->pid},
                      {"--format", "FORMAT", "The default is text", &options->format, {"text", "json"}},
                      keys_option(options->keys),
                      own_option(options->own)},
          .run = [options] { return why(*options); }};
}

}  // namespace tenure::cli
