#include <memory>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "cli/words.hpp"

namespace tenure::cli {
namespace {

// None for a positional argument.
std::vector<std::string> names_of(const Option& option) {
  std::vector<std::string> names;
  for (std::string_view rest = option.names; rest.starts_with('-');) {
    names.emplace_back(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.size(), names.back().size() + 1));
  }
  return names;
}

bool takes_value(const Option& option) { return !std::holds_alternative<bool*>(option.target); }

// Where there are no words to offer, the shell offers files.
constexpr std::string_view kBash = R"(_tenure() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} last=${{COMP_WORDS[COMP_CWORD-1]}} options='' words=''
  if [[ $last == -- ]]; then
    COMPREPLY=($(compgen -c -- "$word"))
    return
  fi
  [[ " ${{COMP_WORDS[*]:0:$COMP_CWORD}} " == *" -- "* ]] && return
  if ((COMP_CWORD == 1)); then
    options='--help --version' words='{}'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  [[ $word == -* ]] && words=$options
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _tenure tenure
)";

std::string bash_script(const std::vector<Command>& commands) {
  std::vector<std::string> command_names;
  std::string cases;
  for (const Command& command : commands) {
    command_names.push_back(command.name);
    std::string options = "--help";
    std::string values;
    for (const Option& option : command.options) {
      const std::vector<std::string> names = names_of(option);
      if (!names.empty()) options += " " + joined(names);
      if (option.choices.empty()) continue;
      values += strf("        case $last in {}) words='{}' ;; esac\n",
                     names.empty() ? command.name : joined(names, "|"), joined(option.choices));
    }
    cases += strf("      {})\n        options='{}'\n{}        ;;\n", command.name, options, values);
  }
  return strf(kBash, joined(command_names), cases);
}

std::string zsh_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string_view(&letter, 1);
  return quoted + "'";
}

// It works both when sourced and as the file _tenure on the fpath.
constexpr std::string_view kZsh = R"(#compdef tenure
_tenure() {{
  if ((CURRENT == 2)); then
    local -a names=({})
    _describe command names
    return
  fi
  shift words && ((CURRENT--))
  if ((${{words[(i)--]}} < CURRENT)); then
    compset -N '--' && _normal
    return
  fi
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _tenure ]]; then _tenure "$@"; else compdef _tenure tenure; fi
)";

std::string zsh_script(const std::vector<Command>& commands) {
  std::vector<std::string> summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries.push_back(zsh_quoted(command.name + ":" + command.summary));
    std::vector<std::string> specifications{"--help"};
    std::string rest = "_files";
    for (const Option& option : command.options) {
      const std::string values = option.choices.empty() ? "_files" : "(" + joined(option.choices) + ")";
      if (names_of(option).empty()) rest = values;
      std::string help;
      for (const char letter : option.help) help.append(letter == '[' || letter == ']', '\\').push_back(letter);
      for (const std::string& name : names_of(option)) {
        specifications.push_back(zsh_quoted(strf("*{}[{}]{}", name, help, takes_value(option) ? ": :" + values : "")));
      }
    }
    cases += strf("    {}) _arguments {} '*: :{}' ;;\n", command.name, joined(specifications), rest);
  }
  return strf(kZsh, joined(summaries), cases);
}

std::string fish_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' || letter == '\\', '\\').push_back(letter);
  return quoted + "'";
}

std::string fish_script(const std::vector<Command>& commands) {
  std::string script;
  for (const Command& command : commands) {
    script += strf("complete -c tenure -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                   fish_quoted(command.summary));
    for (const Option& option : command.options) {
      const std::vector<std::string> names = names_of(option);
      if (names.empty() && option.choices.empty()) continue;
      script += strf("complete -c tenure -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!names.empty() && takes_value(option)) script += " -r";
      if (!option.choices.empty()) script += strf(" -f -a '{}'", joined(option.choices));
      script += strf(" -d {}\n", fish_quoted(option.help));
    }
  }
  return script;
}

}  // namespace

Command completion_command(std::vector<Command> (*all_commands)()) {
  const auto shell = std::make_shared<std::optional<std::string>>();
  return {
      .name = "completion",
      .summary = "Print a script that lets a shell complete tenure's commands and options",
      .examples =
          "  source <(tenure completion bash)\n  source <(tenure completion zsh)\n  tenure completion fish | source",
      .options = {{"SHELL", "", "The shell to print it for", shell.get(), {"bash", "zsh", "fish"}}},
      .run = [shell, all_commands] {
        const auto script = *shell == "bash" ? bash_script : *shell == "zsh" ? zsh_script : fish_script;
        write_result(script(all_commands()));
        return 0;
      }};
}

}  // namespace tenure::cli
