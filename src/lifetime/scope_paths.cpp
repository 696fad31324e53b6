#include "lifetime/scope_paths.hpp"

#include <algorithm>

namespace tenure::lifetime {
namespace {

constexpr unsigned kMaxNamesOfAPattern = 4;
constexpr size_t kMaxChildren = 32;
constexpr size_t kMaxPaths = 400;
constexpr unsigned kMaxDepth = 12;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_hex(char letter) { return is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'f'); }
bool is_in_word(char letter) { return is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'); }

// Numbers, and words of hex digits as in a UUID, become '*'.
std::string pattern_of(const std::string& name) {
  std::string pattern;
  for (auto at = name.begin(); at != name.end();) {
    const auto end = is_in_word(*at) ? std::find_if_not(at, name.end(), is_in_word) : at + 1;
    const bool hex = std::all_of(at, end, is_hex) && (end - at >= 4 || std::any_of(at, end, is_digit));
    for (; at != end; ++at) {
      if (!hex && !is_digit(*at)) {
        pattern += *at;
      } else if (!pattern.ends_with('*')) {
        pattern += '*';
      }
    }
  }
  return pattern;
}

}  // namespace

ScopePaths::Id ScopePaths::child(Id parent, const std::string& name) {
  Path& above = paths_[parent];
  if (above.depth == kMaxDepth) return parent;
  if (const auto known = above.children.find(name); known != above.children.end()) return known->second;
  const std::string pattern = pattern_of(name);
  if (const auto known = above.children.find(pattern); known != above.children.end()) return known->second;
  if (above.children.size() < kMaxChildren && paths_.size() < kMaxPaths) {
    return add(parent, ++above.names_by_pattern[pattern] <= kMaxNamesOfAPattern ? name : pattern);
  }
  if (const auto known = above.children.find("(other)"); known != above.children.end()) return known->second;
  return paths_.size() < 2 * kMaxPaths ? add(parent, "(other)") : parent;
}

ScopePaths::Id ScopePaths::add(Id parent, const std::string& name) {
  std::string text = parent == kProcess ? "" : paths_[parent].text + "/";
  for (const char letter : name) text += letter == '/' ? "\u2215" : std::string(1, letter);  // looks like a slash
  const auto id = static_cast<Id>(paths_.size());
  paths_.push_back({text, parent, paths_[parent].depth + 1});
  paths_[parent].children.emplace(name, id);
  return id;
}

}  // namespace tenure::lifetime
