#include "cli/plan/options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/words.hpp"

namespace tenure::cli {

uint64_t parse_count(std::string_view option, std::string_view text, uint64_t least, uint64_t most) {
  const bool in_k = lower_case(text).ends_with('k');
  const uint64_t unit = in_k ? 1024 : 1;
  const auto count = number_in<uint64_t>(text.substr(0, text.size() - in_k));
  if (count && *count <= most / unit && *count * unit >= least) return *count * unit;
  throw InputError(
      strf("{} must be a whole number from {} to {}, not '{}'", option, least, with_commas(most), printable(text)));
}

}  // namespace tenure::cli
