#include "residency/budget.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::residency {
namespace {

Space space_named(std::string_view name) {
  for (size_t index = 0; index < lifetime::kSpaceCount; ++index) {
    const auto space = static_cast<Space>(index);
    if (space != Space::kPinned && lower_case(name) == name_of(space)) return space;
  }
  throw InputError(strf("'{}' is not host or a device, such as cuda:0", printable(name)));
}

std::vector<std::pair<Space, std::string_view>> split(std::string_view text) {
  std::vector<std::pair<Space, std::string_view>> parts;
  for (size_t begin = 0; begin <= text.size();) {
    // Without a name, a comma is part of the size, and that parser's to refuse.
    const size_t end =
        std::min(text.find('=') == std::string_view::npos ? text.size() : text.find(',', begin), text.size());
    const std::string_view part = text.substr(begin, end - begin);
    const size_t equals = part.find('=');
    const Space space = equals == std::string_view::npos ? Space::kHost : space_named(trimmed(part.substr(0, equals)));
    if (std::ranges::any_of(parts, [&](const auto& earlier) { return earlier.first == space; }))
      throw InputError(strf("'{}' has two figures for {}", printable(text), name_of(space)));
    parts.emplace_back(space, trimmed(part.substr(equals + 1)));
    begin = end + 1;
  }
  return parts;
}

int64_t bytes_in(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes > kLargestSize) throw InputError(strf("'{}' is more than {}", printable(text), format_size(kLargestSize)));
  return static_cast<int64_t>(bytes);
}

double share_in(std::string_view text) {
  const std::string_view number = trimmed(text.substr(0, text.size() - 1));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error == std::errc() && end == number.end() && percent > 0 && percent <= 100) return percent / 100;
  throw InputError(strf("'{}' is not a share above 0% and up to 100%", printable(text)));
}

}  // namespace

size_t Budget::index_of(Space space) const {
  const auto found = std::ranges::find(spaces, space);
  if (found != spaces.end()) return static_cast<size_t>(found - spaces.begin());
  throw InputError(strf("the budget has no figure for {0}; give it one, as in {0}=90%", name_of(space)));
}

Budget parse_budget(std::string_view text, const std::function<uint64_t(Space)>& capacity) {
  if (trimmed(text).empty()) throw InputError("models need a budget, such as 2G or 60%");
  Budget budget;
  for (const auto& [space, figure] : split(text)) {
    if (space != Space::kHost) budget.spaces.push_back(space);
    if (budget.spaces.size() > kMostSpaces) throw InputError(strf("a budget has at most {} devices", kMostSpaces - 1));
    const auto whole = static_cast<double>(capacity(space));
    int64_t& limit = budget.limit[budget.index_of(space)];
    limit = figure.ends_with('%') ? static_cast<int64_t>(share_in(figure) * whole) : bytes_in(figure);
    if (limit == 0) throw InputError(strf("a budget of '{}' has room for nothing", printable(figure)));
  }
  return budget;
}

Amounts parse_guess(std::string_view text, const Budget& budget) {
  Amounts guess;
  for (const auto& [space, figure] : split(text)) guess[budget.index_of(space)] = bytes_in(figure);
  return guess;
}

}  // namespace tenure::residency
