#include <unistd.h>

#include <memory>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "report/analyse.hpp"
#include "report/formats/diff.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"

namespace tenure::cli {
namespace {

struct DiffOptions {
  std::optional<std::string> before;
  std::optional<std::string> after;
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::vector<std::string> own;
};

report::Report by_site(const std::string& path, const DiffOptions& options) {
  return report::merge({report::analyse(record::read_recording(path), options.own)});
}

int print_diff(const DiffOptions& options) {
  const report::Report before = by_site(*options.before, options);
  const report::Report after = by_site(*options.after, options);
  const report::Diff diff = report::compare(before, after);
  const bool colour = !options.output && wants_colour(STDOUT_FILENO);
  write_result(options.format == "json" ? report::render_json(diff) : report::render_text(diff, colour),
               options.output);
  return 0;
}

}  // namespace

Command diff_command() {
  const auto options = std::make_shared<DiffOptions>();
  return {.name = "diff",
          .summary = "Show whether a fix worked, from a recording before it and one after",
          .examples = "  tenure diff before after\n  tenure diff before after --format json",
          .options = {{"BEFORE", "", "The recording without the fix", &options->before},
                      {"AFTER", "", "The recording with it", &options->after},
                      {"--format", "FORMAT", "The default is text", &options->format, {"text", "json"}},
                      {"-o,--output", "FILE", "Write to this file, not to standard output", &options->output},
                      own_option(options->own)},
          .run = [options] { return print_diff(*options); }};
}

}  // namespace tenure::cli
