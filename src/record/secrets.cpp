#include "record/secrets.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::record {
namespace {

constexpr std::string_view kMask = "***";
constexpr std::string_view kAnywhere[] = {"password", "passwd", "passphrase", "secret", "credential", "authorization"};
// At the end only, so that --max-tokens and --tokenizer stay.
constexpr std::string_view kAtEnd[] = {"token", "key", "pwd", "pass", "auth", "sig", "signature"};
constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
constexpr size_t kNowhere = std::string::npos;

bool names_secret(std::string_view name) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(kAnywhere, [&](std::string_view word) { return lower.find(word) != kNowhere; }) ||
         std::ranges::any_of(kAtEnd, [&](std::string_view word) { return lower.ends_with(word); });
}

size_t name_before(const std::string& word, size_t end) {
  return end ? word.find_last_not_of(kNameLetters, end - 1) + 1 : 0;
}

void mask_urls(std::string& word) {
  for (size_t at = word.find("://"); at != kNowhere; at = word.find("://", at + 1)) {
    const size_t begin = at + 3;
    const size_t sign = word.rfind('@', word.find_first_of("/?# ", begin));
    if (sign != kNowhere && sign > begin) word.replace(begin, sign - begin, kMask);
  }
}

// A word may be a whole script or a URL's query. A name at its start has all the rest as its value.
void mask_values(std::string& word) {
  for (size_t at = word.find_first_of("=: "); at != kNowhere; at = word.find_first_of("=: ", at + 1)) {
    const size_t name_end = at - (at > 0 && word[at - 1] == '"');
    const size_t name = name_before(word, name_end);
    const size_t value = word.find_first_not_of(' ', at + 1);
    if (value == kNowhere || !names_secret(std::string_view(word).substr(name, name_end - name))) continue;
    if (word[at] == ' ' && (word[name] != '-' || word[value] == '-')) continue;
    const bool is_quoted = word[value] == '"' || word[value] == '\'';
    const size_t quote_end = is_quoted ? word.find(word[value], value + 1) : kNowhere;
    const size_t end = is_quoted   ? quote_end + (quote_end != kNowhere)
                       : name == 0 ? kNowhere
                                   : word.find_first_of(" &;", value);
    word.replace(value, end == kNowhere ? kNowhere : end - value, kMask);
  }
}

}  // namespace

void mask_secrets(std::vector<std::string>& command) {
  bool follows_name = false;
  for (std::string& word : command) {
    const bool is_option = word.starts_with('-');
    const bool is_name = is_option && word.find_first_not_of(kNameLetters) == kNowhere && names_secret(word);
    if (follows_name && !word.starts_with("--")) word = kMask;
    mask_urls(word);
    mask_values(word);
    follows_name = is_name;
  }
}

}  // namespace tenure::record
