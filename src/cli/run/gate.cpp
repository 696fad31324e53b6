#include "cli/run/gate.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/words.hpp"
#include "report/suppressions.hpp"

namespace tenure::cli {

Gate::Gate(const std::vector<std::string>& lists, bool fails_on_leak) {
  using enum report::Verdict;
  if (fails_on_leak) words_ = {name_of(kLeaking), name_of(kRising)};
  std::vector<std::string> known(report::finding_kinds().begin(), report::finding_kinds().end());
  known.insert(known.end(), {name_of(kRetained), name_of(kSteady), name_of(kTooShort)});
  for (const std::string& list : lists) {
    for (const std::string_view word : pieces_of(list, ",")) {
      words_.emplace_back(word);
      if (std::ranges::count(known, word)) continue;
      throw InputError(
          strf("--fail-on: '{}' is no verdict or kind of finding; there are {}", printable(word), joined(known, ", ")));
    }
  }
}

std::optional<std::string> Gate::failure_in(const report::Report& report) const {
  const auto found = std::ranges::find_if(words_, [&](const std::string& word) {
    return word == name_of(report.verdict) || std::ranges::count(report.findings, word, &report::Finding::kind);
  });
  return found == words_.end() ? std::nullopt : std::optional(*found);
}

}  // namespace tenure::cli
