// `tenure run -- COMMAND...` with no options, for the example: it spares a first run the parser and the other commands.
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"

int main(int count, char** arguments) {
  try {
    const tenure::cli::Command command = tenure::cli::run_command();
    command.program->assign(arguments + 1, arguments + count);
    return command.run();
  } catch (const std::exception& error) {
    tenure::cli::say(tenure::printable(error.what()));
    return tenure::cli::kInternalFailure;
  }
}
