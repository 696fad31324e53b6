#include "cli/run_command.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <memory>

#include "backend/error.hpp"
#include "backend/space.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "cli/child_process.hpp"
#include "cli/gate.hpp"
#include "cli/terminal.hpp"
#include "engines/registry.hpp"
#include "record/environment.hpp"
#include "record/format.hpp"
#include "report/analyse.hpp"
#include "report/formats.hpp"
#include "report/merge.hpp"
#include "report/suppressions.hpp"
#include "tenure/core.h"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kGateFailed = 23;
constexpr int kNotWatched = 125;
constexpr const char* kAgent = "libtenure-agent.so";
constexpr const char* kOperatorNew = "libtenure-agent-new.so";
constexpr const char* kStartupHook = "tenure-startup-hook.dll";

struct RunOptions {
  std::optional<std::string> output;
  std::optional<std::string> interval;
  std::optional<std::string> holders;
  std::optional<std::string> suppress;
  std::vector<std::string> fail_on;
  bool keys = false;
  bool quiet = false;
  bool fail_on_leak = false;
  bool guard = false;
  bool pool = false;
  std::vector<std::string> budgets;
  std::vector<std::string> own;
  std::vector<std::string> command;

  bool pools() const { return pool || !budgets.empty(); }
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path library_folder() {
  const fs::path programs = fs::path(proc::program_path()).parent_path();
  for (const char* relative : {"../lib", TENURE_LIBRARIES_FROM_PROGRAMS}) {
    if (fs::exists(programs / relative / kAgent)) return fs::canonical(programs / relative);
  }
  throw std::runtime_error(strf("cannot find {} in {}; install tenure again", kAgent,
                                (programs / TENURE_LIBRARIES_FROM_PROGRAMS).lexically_normal().string()));
}

// Ours comes first, and the user's own still takes effect.
std::pair<std::string, std::string> put_before(const std::string& ours, const char* name) {
  return {name, variable(name).empty() ? ours : ours + ":" + variable(name)};
}

Variables agent_variables() {
  const std::string folder = library_folder();
  if (folder.find_first_of(":;") != std::string::npos) {
    throw std::runtime_error(strf("the system cannot preload from {}: the name has ':' or ';' in it", folder));
  }
  Variables variables;
  // LD_PRELOAD splits at spaces too, and the search path does not.
  const bool by_name = folder.find(' ') != std::string::npos;
  if (by_name) variables.push_back(put_before(folder, "LD_LIBRARY_PATH"));
  const std::string prefix = by_name ? "" : folder + "/";
  std::string preload = prefix + kAgent;
  const auto is_preloaded = [](const char* name) { return variable("LD_PRELOAD").find(name) != std::string::npos; };
  if (std::ranges::any_of(std::array{"jemalloc", "tcmalloc", "mimalloc"}, is_preloaded))
    preload += ":" + prefix + kOperatorNew;
  variables.push_back(put_before(preload, "LD_PRELOAD"));
  // A program's own default options would hide the agent's.
  variables.push_back(put_before("verify_asan_link_order=0", "ASAN_OPTIONS"));
  if (const std::string hook = folder + "/" + kStartupHook; fs::exists(hook))
    variables.push_back(put_before(hook, "DOTNET_STARTUP_HOOKS"));
  return variables;
}

bool holds_recording(const fs::path& folder) {
  std::error_code absent;
  const fs::directory_iterator entries(folder, absent);
  return std::any_of(begin(entries), end(entries),
                     [](const fs::directory_entry& entry) { return entry.path().extension() == record::kFileSuffix; });
}

struct Folder {
  std::string path;
  bool is_new = false;

  void remove_if_unused() const {
    if (is_new) rmdir(path.c_str());
  }
};

[[noreturn]] void refuse(const Folder& folder, int error) {
  folder.remove_if_unused();
  throw std::runtime_error(strf("cannot record into {}: {}", folder.path, errno_text(error)));
}

Folder named_folder(const std::string& path) {
  if (holds_recording(path)) {
    throw InputError(strf("{} already holds a recording; name another folder, or remove it", printable(path)));
  }
  std::error_code ignored;
  fs::create_directories((fs::path(path) / "").parent_path().parent_path(), ignored);
  const bool is_new = mkdir(path.c_str(), 0700) == 0;
  if (!is_new && errno != EEXIST) refuse({path}, errno);
  return {path, is_new};
}

Folder dated_folder() {
  char name[32];
  const std::time_t now = std::time(nullptr);
  std::strftime(name, sizeof name, "tenure-%Y%m%d-%H%M%S", std::localtime(&now));
  // Services often run in a folder that they cannot write to.
  const std::string stem = access(".", W_OK) == 0 ? name : (fs::temp_directory_path() / name).string();
  for (int attempt = 1;; ++attempt) {
    const std::string path = attempt == 1 ? stem : strf("{}-{}", stem, attempt);
    if (mkdir(path.c_str(), 0700) == 0) return {path, true};
    if (errno != EEXIST) refuse({path}, errno);
  }
}

// Better to find a full disk now than after the program has run for an hour.
void prove_writable(const Folder& folder) {
  std::string probe = folder.path + "/probe-XXXXXX";
  const sighandler_t inherited = std::signal(SIGXFSZ, SIG_IGN);
  const Descriptor file(mkostemp(probe.data(), O_CLOEXEC));
  const int error = file && write_all(file.get(), std::string(512, '\0')) ? 0 : errno;
  std::signal(SIGXFSZ, inherited);
  if (file) unlink(probe.c_str());
  if (error) refuse(folder, error);
}

void check_interval(const std::string& text) {
  using namespace std::chrono_literals;
  const Duration interval = parse_time(text);
  if (interval < 1ms || interval > 24h) throw InputError("--interval must be between 1ms and 24h");
}

// As record::kPoolVariable has them.
std::string budget_list(const std::vector<std::string>& budgets) {
  std::string list;
  for (const std::string& budget : budgets) {
    const size_t equals = budget.find('=');
    try {
      const auto named =
          equals == std::string::npos ? backend::Space::host() : backend::Space::parse(budget.substr(0, equals));
      if (named.device >= TENURE_MAX_DEVICES) throw InputError(strf("the last is cuda:{}", TENURE_MAX_DEVICES - 1));
      const std::string space = named.name();
      if (list.find(space + "=") != std::string::npos) throw InputError(space + " has a budget already");
      list += strf("{}{}={}", list.empty() ? "" : ",", space, parse_size(budget.substr(equals + 1)));
    } catch (const std::runtime_error& error) {
      throw InputError(strf("--budget {}: {}", printable(budget), error.what()));
    }
  }
  return list;
}

void say_if_nothing_pooled(const record::Recording& recording) {
  for (const record::ProcessRecording& process : recording.processes) {
    for (const record::Series& series : process.series) {
      if (series.key.origin == record::Origin::kLibrary && series.key.subject == record::Subject::kCache) return;
    }
  }
  std::string reachable;
  for (const engines::Descriptor* engine : engines::descriptors()) {
    if (std::ranges::count(engine->types, record::Level::kPoolBlocks, &record::Type::level))
      reachable.append(reachable.empty() ? "" : ", ").append(engine->name);
  }
  say("the recording shows no engine on the pool. It can reach these, as shared libraries: " + reachable);
}

// The program has run by now, so nothing that goes wrong here may replace its status.
std::optional<report::Report> print_report(const Folder& folder, const Outcome& outcome, const RunOptions& options,
                                           const report::Suppressions& rules) {
  try {
    const record::Recording recording = record::read_recording(folder.path);
    if (options.pools()) say_if_nothing_pooled(recording);
    report::Report result = report::merge_workers(report::analyse(recording, options.own));
    rules.apply(result);
    if (options.quiet) return result;
    const std::string killed =
        outcome.signal ? strf("The program was ended by signal {} ({}).\n", outcome.signal, strsignal(outcome.signal))
                       : "";
    write_all(STDERR_FILENO,
              strf("\n{}\n{}The recording is in {}\n", report::render_text(result, wants_colour(STDERR_FILENO)), killed,
                   printable(folder.path)));
    return result;
  } catch (const std::exception& error) {
    say(strf("there is no report: {}", error.what()));
    return std::nullopt;
  }
}

// For a program that has succeeded. A gate must not pass what it did not see.
int status_at(const Gate& gate, const std::optional<report::Report>& result) {
  if (!gate.is_set()) return 0;
  if (const std::optional<std::string> word = result ? gate.failure_in(*result) : std::nullopt) {
    say(strf("failing on '{}', with status {}", *word, kGateFailed));
    return kGateFailed;
  }
  if (result && !report::unwatched_process(*result)) return 0;
  say(strf("the program could not be watched, so it cannot pass; the status is {}", kNotWatched));
  return kNotWatched;
}

int run(const RunOptions& options) {
  if (options.command.empty()) throw InputError("run needs a program, as in: tenure run -- java -jar app.jar");
  if (options.interval) check_interval(*options.interval);
  const Gate gate(options.fail_on, options.fail_on_leak);
  const report::Suppressions rules =
      options.suppress ? report::Suppressions(*options.suppress) : report::Suppressions();
  Variables variables = agent_variables();
  if (options.pools()) variables.emplace_back(record::kPoolVariable, budget_list(options.budgets));
  const Folder folder = options.output ? named_folder(*options.output) : dated_folder();
  prove_writable(folder);
  variables.emplace_back(record::kFolderVariable, fs::absolute(folder.path));
  RelayServer relay(fs::absolute(folder.path));
  variables.emplace_back(record::kRelayVariable, relay.variable());
  variables.emplace_back(record::kIntervalVariable, options.interval.value_or(""));
  if (options.guard) variables.emplace_back(record::kGuardVariable, "1");
  variables.emplace_back(record::kLauncherVariable, std::to_string(getpid()));

  const std::string program = printable(options.command.front());
  const std::optional<std::string> obstacle = why_unwatchable(options.command.front());
  if (obstacle) say(strf("{} cannot be watched, because {}; only its size is recorded", program, *obstacle));
  const Outcome outcome = [&] {
    Lookout lookout({fs::absolute(folder.path), options.own, options.holders != "never", options.keys,
                     options.interval ? parse_time(*options.interval) : Duration{}});
    return run_to_end(options.command, variables, relay, lookout);
  }();
  if (holds_recording(folder.path)) {
    const std::optional<report::Report> result = print_report(folder, outcome, options, rules);
    return outcome.status ? outcome.status
                          : status_at(gate, obstacle && result && !gate.failure_in(*result) ? std::nullopt : result);
  }
  folder.remove_if_unused();
  if (outcome.start_error) {
    say(strf("cannot run '{}': {}", program,
             outcome.start_error == ENOENT ? "not found" : errno_text(outcome.start_error)));
  } else if (!obstacle) {
    say(strf("nothing was recorded: {} ended at once, did not load the agent, or lost its recording", program));
  }
  return outcome.status ? outcome.status : status_at(gate, std::nullopt);
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {
      .name = "run",
      .summary = "Run a program unmodified, and report who holds its memory",
      .examples = "  tenure run -- java -jar service.jar\n  tenure run --fail-on-leak -o recording -- ./load-test",
      .options = {{"-o,--output", "RECORDING", "The folder to record into; the default is tenure-DATE-TIME",
                   &options->output},
                  {"--pool", "", "Put the engines' memory on one shared pool", &options->pool},
                  {"--budget", "[SPACE=]SIZE", "Limit that pool, or a device as in cuda:0=8G; implies --pool",
                   &options->budgets},
                  {"--interval", "TIME", "Between samples; the default is 100ms, slowing to 1s", &options->interval},
                  {"--guard", "", "Make double releases, and releases during a call, harmless", &options->guard},
                  {"--holders",
                   "WHEN",
                   "Walk the heap when something looks wrong (auto, the default), or never",
                   &options->holders,
                   {"auto", "never"}},
                  keys_option(options->keys),
                  {"--quiet", "", "Print no report when the program ends", &options->quiet},
                  own_option(options->own),
                  {"--fail-on-leak", "", "Exit with 23 if the program succeeds, but the verdict is leak or growing",
                   &options->fail_on_leak},
                  {"--fail-on", "WORD,...", "The same for these verdicts and kinds of finding", &options->fail_on},
                  suppress_option(options->suppress)},
      .run = [options] { return run(*options); },
      .program = &options->command};
}

}  // namespace tenure::cli
