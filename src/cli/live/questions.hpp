// What `attach` and `why` both do with a running process.
#pragma once

#include <functional>

#include "attach/inside.hpp"
#include "report/report.hpp"
#include "report/suspicions.hpp"

namespace tenure::cli {

pid_t parse_pid(const std::string& text);

struct Question {
  report::Curiosity curiosity;
  std::vector<std::string> own;  // the patterns of --own
  bool wants_keys;
};

// Asks for a walk, and waits until `file` has the answer. Returns why it has none, or nothing. `refresh` is called over
// and over, and gives false to stop waiting. A process with nothing to explain is not paused.
std::optional<std::string> ask(const attach::Process& process, const std::string& file, const Question& question,
                               const std::function<bool()>& refresh);

// With the names in the process's own files, and under the id by which the user knows it.
report::Report report_on(const attach::Inside& inside, const record::Recording& recording,
                         std::span<const std::string> own);

}  // namespace tenure::cli
