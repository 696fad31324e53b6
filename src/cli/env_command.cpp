#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/run/agent_variables.hpp"
#include "cli/terminal.hpp"
#include "record/environment.hpp"

namespace tenure::cli {
namespace {

struct EnvOptions {
  std::optional<std::string> output;
  std::optional<std::string> format;
};

std::string escaped(std::string_view text, std::string_view special, std::string_view before) {
  std::string result;
  for (const char letter : text)
    result.append(special.find(letter) == std::string_view::npos ? "" : before).push_back(letter);
  return result;
}

std::string line_for(std::string_view format, const std::string& name, const std::string& value) {
  if (value != printable(value)) throw InputError(strf("{} cannot be written on one line", printable(value)));
  if (format == "dockerfile") return strf("ENV {}=\"{}\"\n", name, escaped(value, "\"\\$", "\\"));
  if (format == "systemd")
    return strf("Environment=\"{}={}\"\n", name, escaped(escaped(value, "\"\\", "\\"), "%", "%"));
  if (format == "spark") return strf("spark.executorEnv.{} {}\n", name, escaped(value, "\\", "\\"));
  return strf("export {}=\"{}\"\n", name, escaped(value, "\"\\$`", "\\"));
}

int print_variables(const EnvOptions& options) {
  Variables variables = agent_variables();
  variables.emplace_back(record::kFolderVariable, std::filesystem::absolute(options.output.value_or("/tmp/tenure")));
  std::string text;
  for (const auto& [name, value] : variables) text += line_for(options.format.value_or("sh"), name, value);
  write_result(text);
  return 0;
}

}  // namespace

Command env_command() {
  const auto options = std::make_shared<EnvOptions>();
  return {.name = "env",
          .summary = "Print the variables that watch a program whose command you cannot change",
          .examples = "  tenure env -o /var/lib/shop/recording --format systemd",
          .options =
              {{"-o,--output", "RECORDING", "The folder to record into; the default is /tmp/tenure", &options->output},
               {"--format", "FORMAT", "The default is sh", &options->format, {"sh", "dockerfile", "systemd", "spark"}}},
          .run = [options] { return print_variables(*options); }};
}

}  // namespace tenure::cli
