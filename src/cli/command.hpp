// A command describes its arguments as data. Only main.cpp sees the parser, which is slow to compile.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tenure::cli {

inline constexpr int kBadInput = 2;
inline constexpr int kInternalFailure = 125;

struct Option {
  std::string names;       // "-o,--output", or "FILE" for a positional argument, which is then required
  std::string value_name;  // "SIZE"
  std::string help;
  // A flag, one value, or one for each time that it is given.
  std::variant<bool*, std::optional<std::string>*, std::vector<std::string>*> target;
  std::vector<std::string> choices;
};

inline Option own_option(std::vector<std::string>& patterns) {
  return {"--own", "PATTERN", "Your code, by package, module, namespace or path, where the default is wrong",
          &patterns};
}

inline Option suppress_option(std::optional<std::string>& file) {
  return {"--suppress", "FILE", "Hide the findings that its rules match, as in leak:Search.rerank", &file};
}

inline Option holders_option(std::optional<std::string>& when) {
  return {"--holders",
          "WHEN",
          "Walk the heap when something looks wrong (auto, the default), or never",
          &when,
          {"auto", "never"}};
}

inline Option keys_option(bool& wanted) {
  return {"--keys", "", "Show one short key of each map on a holder's path. Keys can be personal data", &wanted};
}

// `run` returns the exit status. If it throws InputError, main prints the message and exits with kBadInput.
struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  std::function<int()> run;
  // For a command that runs a program: it gets the words after `--`, untouched.
  std::vector<std::string>* program = nullptr;
  // For one that also takes another program's spellings: it gets the words first, and returns those left to parse.
  std::function<std::vector<std::string>(const std::vector<std::string>&)> take_foreign_words;
};

}  // namespace tenure::cli
