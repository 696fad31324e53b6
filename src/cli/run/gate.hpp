// --fail-on and --fail-on-leak.
#pragma once

#include "report/report.hpp"

namespace tenure::cli {

class Gate {
 public:
  // Each list has words with commas between them. Throws InputError for one that is no verdict or kind.
  Gate(const std::vector<std::string>& lists, bool fails_on_leak);

  bool is_set() const { return !words_.empty(); }
  // The word that the report fails on, if any.
  std::optional<std::string> failure_in(const report::Report& report) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace tenure::cli
