#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "backend/space.hpp"
#include "base/cgroup.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/run/child_process.hpp"
#include "cli/run/gate.hpp"
#include "cli/run/post_mortem.hpp"
#include "cli/run/recording_folder.hpp"
#include "cli/run/unwatchable.hpp"
#include "cli/terminal.hpp"
#include "cli/words.hpp"
#include "engines/registry.hpp"
#include "record/environment.hpp"
#include "report/analyse.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"
#include "report/suppressions.hpp"
#include "tenure/core.h"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kGateFailed = 23;
constexpr int kNotWatched = 125;

struct RunOptions {
  std::optional<std::string> output;
  std::optional<std::string> interval;
  std::optional<std::string> holders;
  std::optional<std::string> suppress;
  std::optional<std::string> keep;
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
  // A device's budget works in its driver, with no engine on the pool.
  bool needs_pooled_engine() const {
    return pool || std::ranges::any_of(budgets, [](const std::string& budget) {
             return budget.starts_with("host=") || budget.find('=') == std::string::npos;
           });
  }
};

unsigned runs_to_keep(const std::string& text) {
  constexpr unsigned kMost = 10'000;
  const unsigned count = number_in<unsigned>(text).value_or(0);
  if (count < 1 || count > kMost)
    throw InputError(strf("--keep: '{}' is not a number from 1 to {}", printable(text), with_commas(kMost)));
  return count;
}

void check_interval(const std::string& text) {
  using namespace std::chrono_literals;
  const Duration interval = parse_time(text);
  if (interval < 1ms || interval > 24h) throw InputError("--interval must be between 1ms and 24h");
}

std::string budgeted_space(const std::string& name) {
  if (name.starts_with("vulkan")) {
    for (int device = 0; device < TENURE_MAX_DEVICES; ++device) {
      if (name == strf("vulkan:{}", device)) return name;
    }
    throw InputError(strf("Vulkan's spaces are vulkan:0 to vulkan:{}", TENURE_MAX_DEVICES - 1));
  }
  const auto named = backend::Space::parse(name);
  if (named.device >= TENURE_MAX_DEVICES) throw InputError(strf("the last is cuda:{}", TENURE_MAX_DEVICES - 1));
  return named.name();
}

// As record::kPoolVariable has them.
std::string budget_list(const std::vector<std::string>& budgets) {
  std::string list;
  for (const std::string& budget : budgets) {
    const size_t equals = budget.find('=');
    try {
      const std::string space = equals == std::string::npos ? "host" : budgeted_space(budget.substr(0, equals));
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
    if (options.needs_pooled_engine()) say_if_nothing_pooled(recording);
    report::Report result = report::merge_workers(report::analyse(recording, options.own));
    rules.apply(result);
    if (options.quiet) return result;
    const std::string killed =
        outcome.signal ? strf("The program was ended by signal {} ({}).\n", outcome.signal, strsignal(outcome.signal))
                       : "";
    write_all(STDERR_FILENO, strf("\n{}\n{}The recording is in {}\n",
                                  as_invoked(report::render_text(result, wants_colour(STDERR_FILENO))), killed,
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

// A gate runs often, and nobody asked for its recording.
void keep_only_if_failed(const Folder& folder, int status) {
  std::error_code ignored;
  if (status) return say("the recording is in " + printable(folder.path));
  if (folder.is_new) fs::remove_all(folder.path, ignored);
}

int run(const RunOptions& options) {
  if (options.command.empty()) throw InputError("run needs a program, as in: tenure run -- java -jar app.jar");
  if (options.interval) check_interval(*options.interval);
  const Gate gate(options.fail_on, options.fail_on_leak);
  const report::Suppressions rules =
      options.suppress ? report::Suppressions(*options.suppress) : report::Suppressions();
  Variables variables = agent_variables();
  if (options.pools()) variables.emplace_back(record::kPoolVariable, budget_list(options.budgets));
  const Folder folder = take_folder(options.output, runs_to_keep(options.keep.value_or("5")));
  if (!folder.earlier_run.empty()) say_how_it_ended(folder.earlier_run, options.own);
  variables.emplace_back(record::kFolderVariable, fs::absolute(folder.path));
  RelayServer relay(fs::absolute(folder.path));
  variables.emplace_back(record::kRelayVariable, relay.variable());
  variables.emplace_back(record::kIntervalVariable, options.interval.value_or(""));
  if (options.guard) variables.emplace_back(record::kGuardVariable, "1");
  variables.emplace_back(record::kLauncherVariable, std::to_string(getpid()));

  const std::string program = printable(options.command.front());
  const std::optional<std::string> obstacle = why_unwatchable(options.command.front());
  if (obstacle) say(strf("{} cannot be watched, because {}; only its size is recorded", program, *obstacle));
  const OutOfMemoryKills kills;
  const Outcome outcome = [&] {
    Lookout lookout({fs::absolute(folder.path), options.own, options.holders != "never", options.keys,
                     options.interval ? parse_time(*options.interval) : Duration{}});
    return run_to_end(options.command, variables, relay, lookout);
  }();
  if (holds_recording(folder.path)) {
    record_fate(newest_file(folder.path, outcome.pid), fate_of(outcome, kills));
    const std::optional<report::Report> result = print_report(folder, outcome, options, rules);
    const int status = outcome.status
                           ? outcome.status
                           : status_at(gate, obstacle && result && !gate.failure_in(*result) ? std::nullopt : result);
    if (options.quiet && !options.output) keep_only_if_failed(folder, status);
    return status;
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
                  {"--keep", "N", "How many earlier runs in that folder stay, as RECORDING.1 and so on (default 5)",
                   &options->keep},
                  {"--pool", "", "Put the engines' memory on one shared pool", &options->pool},
                  {"--budget", "[SPACE=]SIZE", "Limit that pool, or a device as in cuda:0=8G; implies --pool",
                   &options->budgets},
                  {"--interval", "TIME", "Between samples; the default is 100ms, slowing to 1s", &options->interval},
                  {"--guard", "", "Make double releases, and releases during a call, harmless", &options->guard},
                  holders_option(options->holders),
                  keys_option(options->keys),
                  {"--quiet", "", "Print no report; without -o, keep the recording only if the run fails",
                   &options->quiet},
                  own_option(options->own),
                  {"--fail-on-leak", "", "Exit with 23 if the program succeeds, but the verdict is leak or growing",
                   &options->fail_on_leak},
                  {"--fail-on", "WORD,...", "The same for these verdicts and kinds of finding", &options->fail_on},
                  suppress_option(options->suppress)},
      .run = [options] { return run(*options); },
      .program = &options->command};
}

}  // namespace tenure::cli
