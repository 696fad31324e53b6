#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "report/analyse.hpp"
#include "report/code/symbolizer.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"
#include "report/suppressions.hpp"

namespace tenure::cli {
namespace {

struct ReportOptions {
  std::vector<std::string> recordings;
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::vector<std::string> source_folders;
  std::vector<std::string> own;
  std::optional<std::string> suppress;
  bool no_source = false;
};

// One recording at a time, so that a fleet's need not fit in memory together.
report::Report read_report(const ReportOptions& options) {
  const bool stacks = options.format == "html" || options.format == "pprof";
  const report::Detail detail = stacks ? report::Detail::kStacks : report::Detail::kFindings;
  report::Symbolizer symbolizer;
  std::vector<report::Report> reports;
  reports.reserve(options.recordings.size());
  for (const std::string& path : options.recordings) {
    reports.push_back(report::analyse(record::read_recording(path), detail, symbolizer, options.own));
  }
  if (reports.size() > 1) return report::merge(std::move(reports));
  return report::merge_workers(std::move(reports.front()));
}

std::string render(const report::Report& result, const ReportOptions& options) {
  if (options.format == "json") return report::render_json(result);
  if (options.format == "html") return report::render_html(result, {!options.no_source, options.source_folders});
  if (options.format == "pprof") return report::render_pprof(result);
  if (options.format == "prometheus") return report::render_prometheus(result);
  return as_invoked(report::render_text(result, !options.output && wants_colour(STDOUT_FILENO)));
}

int print_report(const ReportOptions& options) {
  if (options.format == "pprof" && !options.output && isatty(STDOUT_FILENO)) {
    throw InputError("a pprof profile is not text: add -o FILE");
  }
  if (!options.format && options.output && options.output->ends_with(".html"))
    say("this is the text report; add --format html for the page");
  report::check_source_folders(options.source_folders);
  const report::Suppressions rules =
      options.suppress ? report::Suppressions(*options.suppress) : report::Suppressions();
  report::Report result = read_report(options);
  rules.apply(result);
  write_result(render(result, options), options.output);
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  return {.name = "report",
          .summary = "Explain a recording, whether finished, still growing or cut off",
          .examples =
              "  tenure report recording\n"
              "  tenure report recording --format html -o report.html\n"
              "  tenure report worker-1 worker-2 worker-3",
          .options = {{"RECORDING", "", "A recording's folder, or one process's file; several are grouped by site",
                       &options->recordings},
                      {"--format",
                       "FORMAT",
                       "The default is text",
                       &options->format,
                       {"text", "json", "html", "pprof", "prometheus"}},
                      {"-o,--output", "FILE", "Write to this file, not to standard output", &options->output},
                      own_option(options->own),
                      suppress_option(options->suppress),
                      {"--source", "FOLDER", "HTML: look here for source files", &options->source_folders},
                      {"--no-source", "", "HTML: quote no source code", &options->no_source}},
          .run = [options] { return print_report(*options); }};
}

}  // namespace tenure::cli
