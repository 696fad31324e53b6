#include "report/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tenure::report {
namespace {

constexpr size_t kLargestFile = 1 * kMiB;
constexpr size_t kMostRules = 2000;
constexpr const char* kKinds[] = {kLeak, kGrowing,     kHeldAfterClose,  kDuplicateModel, kUncollected,  kFilling,
                                  kPeak, kEngineCache, kMallocRetention, kDoubleRelease,  kReleaseInUse, kOutOfMemory};

// Only * is special, since names have brackets and question marks. ^ and $ tie it to an end, as for LeakSanitizer.
std::string as_glob(std::string_view pattern) {
  const bool at_start = pattern.starts_with('^');
  const bool at_end = pattern.ends_with('$');
  pattern.remove_prefix(at_start);
  pattern.remove_suffix(at_end);
  std::string glob = at_start ? "" : "*";
  for (const char letter : pattern)
    glob.append(letter == '[' || letter == '?' || letter == '\\' ? "\\" : "").push_back(letter);
  return glob + (at_end ? "" : "*");
}

}  // namespace

std::span<const char* const> finding_kinds() { return kKinds; }

Suppressions::Suppressions(const std::string& path) {
  const std::optional<std::string> contents = read_file(path, kLargestFile + 1);
  if (!contents) throw InputError(strf("--suppress: cannot read {}: {}", printable(path), errno_text(errno)));
  if (contents->size() > kLargestFile) throw InputError(strf("--suppress: {} is larger than 1 MiB", printable(path)));
  if (contents->find('\0') != std::string::npos)
    throw InputError(strf("--suppress: {} is not UTF-8 text", printable(path)));
  std::string_view text = *contents;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), whole.size() + 1));
    const std::string_view line = trimmed(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    const auto refuse = [&](std::string_view problem) {
      throw InputError(strf("{}, line {}: {}", printable(path), number, problem));
    };
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) refuse("a rule is a kind, a colon and a pattern, as in leak:Search.rerank");
    Rule rule{std::string(trimmed(line.substr(0, colon))), std::string(trimmed(line.substr(colon + 1))), number};
    if (std::ranges::count(kKinds, rule.kind) == 0)
      refuse(strf("'{}' is no kind of finding, such as leak or duplicate-model", printable(rule.kind.substr(0, 40))));
    if (rule.pattern.empty()) refuse("the pattern is missing; write * to hide every finding of this kind");
    if (rules_.size() == kMostRules) refuse(strf("there are more than {} rules", with_commas(kMostRules)));
    rules_.push_back(std::move(rule));
  }
}

// A finding without a stack is known by its type.
bool Suppressions::Rule::matches(const Finding& finding) const {
  if (finding.kind != kind) return false;
  const std::string glob = as_glob(pattern);
  const auto fits = [&](const std::string& text) {
    return !text.empty() && fnmatch(glob.c_str(), text.c_str(), 0) == 0;
  };
  const auto fits_frame = [&](const Frame& frame) {
    return fits(frame.function) || fits(frame.file) || fits(frame.module);
  };
  if (finding.stack.empty()) return fits(finding.type) || (finding.site && fits_frame(*finding.site));
  return pattern == "*" || std::ranges::any_of(finding.stack, fits_frame);
}

void Suppressions::apply(Report& report) const {
  for (const Rule& rule : rules_) {
    RuleUse& use = report.rules.emplace_back(RuleUse{rule.kind + ":" + rule.pattern, rule.line});
    use.findings = std::erase_if(report.findings, [&](const Finding& finding) {
      const bool is_hidden = rule.matches(finding);
      use.bytes += is_hidden ? finding.live_bytes : 0;
      return is_hidden;
    });
  }
  conclude(report);
}

}  // namespace tenure::report
