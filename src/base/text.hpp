// Formatting, and making other people's text safe to show.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenure {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, without compiling the library into every file.
template <class... Args>
std::string strf(fmt::format_string<Args...> pattern, Args&&... arguments) {
#if FMT_VERSION >= 100000
  return format_erased(pattern.get(), fmt::make_format_args(arguments...));
#else
  return format_erased(pattern, fmt::make_format_args(arguments...));
#endif
}

void append_utf8(std::string& text, uint32_t point);

// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string valid_utf8(std::string_view text);

// One line that a terminal shows and does not obey: control characters and invalid bytes become \xNN.
std::string printable(std::string_view text);

// 1234567 as "1,234,567".
std::string with_commas(uint64_t number);

// "1 value", "2,000 values".
std::string plural(uint64_t count, std::string_view noun);

// Removes from `text` what comes before the separator, or all of it, and then the separator. Returns the first.
std::string_view take_until(std::string_view& text, char separator);
// A separator at the very end starts no further part.
std::vector<std::string_view> split_at(std::string_view text, char separator);

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
std::string_view file_name(std::string_view path);
std::string errno_text(int error);

}  // namespace tenure
