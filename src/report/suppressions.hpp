// The rules of --suppress.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

// The kinds that a rule or --fail-on may name.
std::span<const char* const> finding_kinds();

class Suppressions {
 public:
  Suppressions() = default;
  // Throws InputError, with the number of a bad line.
  explicit Suppressions(const std::string& path);

  // Takes out the findings that a rule matches, says what each rule hid, and gives the verdict anew.
  void apply(Report& report) const;

 private:
  struct Rule {
    std::string kind;
    std::string pattern;
    size_t line;

    bool matches(const Finding& finding) const;
  };

  std::vector<Rule> rules_;
};

}  // namespace tenure::report
