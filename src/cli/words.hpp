// Taking arguments apart, and putting lists together.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::cli {

// Nothing unless all of the text is a number.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The pieces between any of the separators, trimmed.
std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators);

std::string joined(const std::vector<std::string>& words, std::string_view separator = " ");

}  // namespace tenure::cli
