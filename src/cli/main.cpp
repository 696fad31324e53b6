#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/plan/engine_server.hpp"
#include "cli/terminal.hpp"

namespace tenure::cli {
namespace {

void declare(CLI::App& parser, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    parser.add_flag(option.names, **flag, option.help);
    return;
  }
  const bool positional = !option.names.starts_with('-');
  CLI::Option* declared = nullptr;
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    // CLI11's own binding would split a value such as "[a,b]" into two.
    declared = parser.add_option(
        option.names,
        [values = *list](const CLI::results_t& given) {
          *values = given;
          return true;
        },
        option.help);
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    // Its way to take several words splits such values too, so `take_further_words` collects all but the first.
    if (positional) parser.allow_extras();
  } else {
    auto* value = std::get<std::optional<std::string>*>(option.target);
    declared = parser.add_option_function<std::string>(
        option.names, [value](const std::string& given) { *value = given; }, option.help);
  }
  declared->type_name(option.value_name)->required(positional);
  if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
}

void take_further_words(const CLI::App& parser, const Command& command) {
  for (const Option& option : command.options) {
    auto* const* list = std::get_if<std::vector<std::string>*>(&option.target);
    if (!list || option.names.starts_with('-')) continue;
    for (const std::string& word : parser.remaining()) {
      if (word == "--") continue;
      if (word.starts_with('-')) throw InputError(strf("there is no option {} (see --help)", printable(word)));
      (*list)->push_back(word);
    }
  }
}

void refuse_unknown_options(const CLI::App& parser) {
  for (const CLI::App* given : parser.get_subcommands()) {
    const std::vector<std::string> words = given->remaining();
    if (words.empty() || !words.front().starts_with("--") || words.front() == "--") continue;
    const std::string name = words.front().substr(0, words.front().find('='));
    std::string owners;
    for (const CLI::App* other : parser.get_subcommands({})) {
      if (other->get_option_no_throw(name)) owners += (owners.empty() ? "; it belongs to " : ", ") + other->get_name();
    }
    throw InputError(strf("{} has no option {}{} (see --help)", given->get_name(), printable(name), owners));
  }
}

int dispatch(int count, char** arguments) {
  CLI::App parser("tenure: who holds this memory, why, and will the next model fit?", "tenure");
  parser.set_version_flag("--version", "tenure " TENURE_VERSION);
  parser.require_subcommand(0, 1);
  const std::vector<Command> commands = all_commands();
  const char* hint = "see --help";
  std::vector<std::string> own_words;
  std::vector<char*> own_arguments(arguments, arguments + std::min(count, 2));
  for (const Command& command : commands) {
    CLI::App& subcommand = *parser.add_subcommand(command.name, command.summary);
    if (!command.examples.empty()) subcommand.footer(as_invoked("Examples:\n" + command.examples, "\n  "));
    for (const Option& option : command.options) declare(subcommand, option);
    if (count < 2 || command.name != arguments[1]) continue;
    if (command.take_foreign_words) {
      own_words = command.take_foreign_words({arguments + 2, arguments + count});
      for (std::string& word : own_words) own_arguments.push_back(word.data());
      count = static_cast<int>(own_arguments.size());
      arguments = own_arguments.data();
    }
    if (!command.program) continue;
    char** const separator = std::find(arguments, arguments + count, std::string_view("--"));
    if (separator != arguments + count) command.program->assign(separator + 1, arguments + count);
    count = static_cast<int>(separator - arguments);
    hint = "the program and its arguments go after --; see --help";
  }
  // Last, since a command that is added later would inherit it.
  parser.footer(
      as_invoked("Examples:\n"
                 "  tenure run -o recording -- python serve.py\n"
                 "  tenure report recording --format html -o report.html\n"
                 "  tenure plan model.gguf --ctx 8192 --device cuda0=8G\n\n"
                 "tenure COMMAND --help has each command's options and examples.",
                 "\n  "));
  try {
    parser.parse(count, arguments);
  } catch (const CLI::Success& request) {
    return parser.exit(request);
  } catch (const CLI::ParseError& error) {
    refuse_unknown_options(parser);
    throw InputError(strf("{} ({})", printable(error.what()), hint));
  }
  for (const Command& command : commands) {
    if (!parser.got_subcommand(command.name)) continue;
    take_further_words(*parser.get_subcommand(command.name), command);
    return command.run();
  }
  std::cerr << parser.help();
  return kBadInput;
}

}  // namespace
}  // namespace tenure::cli

int main(int count, char** arguments) {
  try {
    if (count > 1 && arguments[1] == tenure::cli::kEngineChildWord) return tenure::cli::serve_as_engine_child();
    return tenure::cli::dispatch(count, arguments);
  } catch (const tenure::InputError& error) {
    tenure::cli::say(error.what());
    return tenure::cli::kBadInput;
  } catch (const std::bad_alloc&) {
    tenure::cli::say("there is not enough memory for an input of this size");
    return tenure::cli::kBadInput;
  } catch (const std::exception& error) {
    tenure::cli::say(tenure::printable(error.what()));
    return tenure::cli::kInternalFailure;
  }
}
