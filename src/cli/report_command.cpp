#include "cli/report_command.hpp"

#include <unistd.h>

#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "record/format.hpp"
#include "report/formats.hpp"

namespace tenure::cli {
namespace {

struct ReportOptions {
  std::optional<std::string> recording;
  std::optional<std::string> format;
  std::optional<std::string> output;
};

int print_report(const ReportOptions& options) {
  if (std::error_code absent; options.output && options.output->ends_with(record::kFileSuffix) &&
                              std::filesystem::exists(*options.output, absent)) {
    throw InputError(strf("{} is a recording, and is not overwritten", printable(*options.output)));
  }
  const report::Report result = report::analyse(record::read_recording(*options.recording));
  const bool colour = !options.output && wants_colour(STDOUT_FILENO);
  write_result(options.format == "json" ? report::render_json(result) : report::render_text(result, colour),
               options.output);
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  return {.name = "report",
          .summary = "Explain a recording, whether finished, still growing or cut off",
          .examples = "  tenure report recording\n  tenure report recording --format json -o report.json",
          .options = {{"RECORDING", "", "A recording's folder, or one process's file in it", &options->recording},
                      {"--format", "FORMAT", "The default is text", &options->format, {"text", "json"}},
                      {"-o,--output", "FILE", "Write to this file, not to standard output", &options->output}},
          .run = [options] { return print_report(*options); }};
}

}  // namespace tenure::cli
