#include "cli/plan/buffers.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/plan/buffers_output.hpp"
#include "cli/plan/html.hpp"
#include "cli/terminal.hpp"
#include "plan/buffer_table.hpp"
#include "plan/solve.hpp"

namespace tenure::cli {
namespace {

constexpr size_t kLargestFile = 512 * kMiB;
constexpr Duration kFirstProgress = std::chrono::milliseconds(500);
constexpr Duration kLongestProgressGap = std::chrono::seconds(10);

plan::BufferTable read_table(const std::string& path) {
  try {
    struct stat file{};
    const bool too_large = stat(path.c_str(), &file) == 0 && static_cast<size_t>(file.st_size) > kLargestFile;
    std::optional<std::string> bytes = too_large ? "" : read_file(path == "-" ? "/dev/stdin" : path, kLargestFile + 1);
    if (!bytes) throw InputError(errno_text(errno));
    if (too_large || bytes->size() > kLargestFile) {
      throw InputError(strf("a list of buffers may have at most {}", format_size(kLargestFile)));
    }
    return plan::BufferTable(std::move(*bytes));
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", printable(path), error.what()));
  }
}

template <class Parse>
auto parse_option(std::string_view option, std::string_view value, Parse parse) {
  try {
    return parse(value);
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", option, error.what()));
  }
}

void set_capacities(plan::BufferTable& table, const std::vector<std::string>& capacities) {
  plan::Problem& problem = table.problem();
  std::optional<uint64_t> for_others;
  for (const std::string_view given : capacities) {
    const size_t equals = given.rfind('=');
    const uint64_t bytes = parse_option("--capacity", given.substr(equals + 1), parse_size);
    if (equals == std::string_view::npos) {
      if (for_others) throw InputError("--capacity is given twice without a space; name each, as in gpu=8G");
      for_others = bytes;
      continue;
    }
    const std::string_view name = trimmed(given.substr(0, equals));
    const auto space = table.find_space(name);
    if (!space) {
      std::string known;
      for (const plan::Space& other : problem.spaces()) known += (known.empty() ? "" : ", ") + printable(other.name);
      throw InputError(strf("--capacity: no buffer is in a space named '{}'; the file has {}", printable(name), known));
    }
    if (problem.spaces()[*space].capacity) throw InputError(strf("--capacity is given twice for {}", printable(name)));
    problem.set_capacity(*space, bytes);
  }
  for (uint32_t space = 0; space < problem.spaces().size(); ++space) {
    if (!problem.spaces()[space].capacity) problem.set_capacity(space, for_others);
  }
}

// Whole lines at growing intervals, which suit a log as well as a terminal.
auto progress_printer(const plan::Problem& problem, Duration limit) {
  return [&problem, limit, start = Clock::now(), due = kFirstProgress](const plan::Progress& progress) mutable {
    const Duration elapsed = Clock::now() - start;
    if (elapsed < due) return;
    due = elapsed + std::min(elapsed + kFirstProgress, kLongestProgressGap);
    say(strf("searching, {} of {}: {} is at {} bytes, aiming for {}", format_time(elapsed), format_time(limit),
             printable(problem.spaces()[progress.space].name), with_commas(progress.best), with_commas(progress.goal)));
  };
}

}  // namespace

int plan_buffers(const PlanOptions& options) {
  plan::Options solving;
  if (options.time_limit) solving.time_limit = parse_option("--time-limit", *options.time_limit, parse_time);
  plan::BufferTable table = read_table(*options.file);
  set_capacities(table, options.capacities);
  // A misspelt "alignment" must not pass unnoticed.
  for (const std::string& name : table.unknown_columns()) say(strf("the column '{}' is not used", printable(name)));

  const plan::Problem& problem = table.problem();
  solving.on_progress = progress_printer(problem, solving.time_limit);
  const plan::Plan plan = plan::solve(problem, solving);

  if (options.format == "csv") {
    write_result(table.with_offsets(plan.offsets), options.output);
    for (size_t space = 0; space < plan.spaces.size(); ++space) {
      if (plan.spaces[space].fit != plan::Fit::kFits) say(plan_headline(problem.spaces()[space], plan.spaces[space]));
    }
  } else if (options.format == "html") {
    write_result(plan_as_html(*options.file, problem, plan), options.output);
  } else {
    write_result(options.format == "json" ? plan_as_json(problem, plan) : plan_as_text(problem, plan), options.output);
  }
  return plan.fits() ? 0 : kDoesNotFit;
}

}  // namespace tenure::cli
