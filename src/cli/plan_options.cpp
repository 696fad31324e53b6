#include "cli/plan_options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::cli {

uint64_t parse_count(std::string_view option, std::string_view text, uint64_t least, uint64_t most) {
  const bool in_k = lower_case(text).ends_with('k');
  const uint64_t unit = in_k ? 1024 : 1;
  const auto count = number_in<uint64_t>(text.substr(0, text.size() - in_k));
  if (count && *count <= most / unit && *count * unit >= least) return *count * unit;
  throw InputError(
      strf("{} must be a whole number from {} to {}, not '{}'", option, least, with_commas(most), printable(text)));
}

std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

}  // namespace tenure::cli
