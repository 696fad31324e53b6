// Sizes and times, and the functions that make other people's text safe to show.
#include "base/units.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenure;
  using fuzz::require;
  const std::string_view text = fuzz::Input(data, size).rest();
  try {
    const uint64_t bytes = parse_size(text);
    require(bytes <= INT64_MAX && parse_size(std::to_string(bytes)) == bytes, "whole bytes are exact");
    if (bytes < kGiB * kKiB * 1000) {
      const uint64_t shown = parse_size(format_size(bytes));
      require(shown <= bytes + bytes / 20 && bytes <= shown + bytes / 19, "a size reads back as it is shown");
    }
  } catch (const InputError& refusal) {
    require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
  }
  try {
    const Duration time = parse_time(text);
    require(time >= Duration{} && !format_time(time).starts_with('-'), "a time is not negative");
  } catch (const InputError& refusal) {
    require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
  }
  const std::string shown = printable(text);
  require(valid_utf8(shown) == shown && shown.find_first_of("\033\r\n") == std::string::npos, "text stays one line");
  require(valid_utf8(valid_utf8(text)) == valid_utf8(text), "repaired text is valid");
  keyed_number(text, "MemTotal:");
  return 0;
}
