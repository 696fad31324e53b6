#include "plan/csv.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::plan {
namespace {

constexpr size_t kMostColumns = 16'384;
constexpr size_t kMostCells = 32'000'000;
constexpr size_t kLongestCell = size_t{1} << 20;
constexpr size_t kLongestNumber = 64;
// From this many digits on, a spreadsheet saves a number rounded, as 1.23457E+11.
constexpr size_t kRoundedDigits = 12;

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= bytes.size()) return 0xfffd;
    return static_cast<uint8_t>(bytes[at + big_endian]) | static_cast<uint8_t>(bytes[at + !big_endian]) << 8;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, point);
  }
  return text;
}

bool all_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

template <class Number>
std::errc read_integer(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

[[noreturn]] void refuse_number(std::string_view text, std::string_view fault) {
  throw InputError(
      strf("'{}{}' {}", printable(text.substr(0, kLongestNumber)), text.size() > kLongestNumber ? "..." : "", fault));
}

// Rewrites a number that has a point or an exponent as plain digits, exactly.
std::string plain_digits(std::string_view text) {
  constexpr std::string_view kNotWhole = "is not a whole number in plain digits";
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  const std::string_view whole = mantissa.substr(0, mantissa.find('.'));
  const std::string_view fraction = mantissa.substr(std::min(whole.size() + 1, mantissa.size()));
  const std::string_view sign = whole.substr(0, whole.starts_with('-') || whole.starts_with('+'));
  std::string digits = std::string(whole.substr(sign.size())).append(fraction);
  if (text.size() > kLongestNumber || digits.empty() || !all_digits(digits)) refuse_number(text, kNotWhole);
  int8_t exponent = 0;
  if (mantissa.size() < text.size()) {
    std::string_view power = text.substr(mantissa.size() + 1);
    if (power.starts_with('+')) power.remove_prefix(1);
    if (read_integer(power, exponent) != std::errc()) refuse_number(text, kNotWhole);
  } else if (fraction.size() == 3 && digits.size() <= 6 && digits[0] != '0') {
    refuse_number(text, "may have a decimal point or a thousands point; write it in plain digits");
  }
  int zeros = exponent - static_cast<int>(fraction.size());
  for (; zeros < 0 && digits.size() > 1 && digits.back() == '0'; ++zeros) digits.pop_back();
  if (zeros < 0 && digits != "0") refuse_number(text, kNotWhole);
  if (zeros > 0 && fraction.size() > 2 && digits.size() + zeros >= kRoundedDigits) {
    refuse_number(text, "looks rounded by a spreadsheet; save it with all its digits");
  }
  return (sign == "-" ? "-" : "") + digits.append(std::max(zeros, 0), '0');
}

}  // namespace

void check_cell_count(size_t cells) {
  if (cells > kMostCells) throw InputError(strf("there are more than {} cells", with_commas(kMostCells)));
}

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xfe');
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(), std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
  return line;
}

bool CsvReader::read(Cells& cells) {
  for (cells.clear(); cells.empty() && !rest_.empty();) {
    line_ = next_line_;
    read_cell(cells.emplace_back());
    while (rest_.starts_with(separator_)) {
      if (cells.size() == kMostColumns)
        throw InputError(strf("there are more than {} columns", with_commas(kMostColumns)));
      rest_.remove_prefix(1);
      read_cell(cells.emplace_back());
    }
    take_line(rest_);
    ++next_line_;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
  }
  return !cells.empty();
}

void CsvReader::read_cell(std::string& cell) {
  check_cell_count(++cells_read_);
  const auto append = [&](std::string_view more) {
    if (cell.size() + more.size() > kLongestCell) throw InputError("a cell is longer than 1 MiB");
    cell += more;
  };
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  const bool quoted = rest_.starts_with('"');
  while (rest_.starts_with('"')) {
    const size_t closing = rest_.find('"', 1);
    if (closing == std::string_view::npos) throw InputError("a quote is never closed");
    // A doubled quote closes one stretch and opens the next.
    const bool doubled = rest_.substr(closing + 1).starts_with('"');
    append(rest_.substr(1, closing - 1 + doubled));
    rest_.remove_prefix(closing + 1);
  }
  next_line_ += std::ranges::count(cell, '\n');
  const auto ends_cell = [&](char c) { return c == separator_ || c == '\n' || c == '\r'; };
  const std::string_view bare(rest_.begin(), std::ranges::find_if(rest_, ends_cell));
  rest_.remove_prefix(bare.size());
  append(quoted ? bare : trimmed(bare));
  if (quoted) cell = std::string(trimmed(cell));
}

void append_row(std::string& text, const Cells& cells) {
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) text += ',';
    if (cell.find_first_of(",\"\r\n") == std::string::npos) {
      text += cell;
      continue;
    }
    text += '"';
    for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
    text += '"';
  }
  text += '\n';
}

int64_t parse_whole_number(std::string_view text) {
  int64_t number = 0;
  std::errc error = read_integer(text, number);
  if (error == std::errc::invalid_argument) error = read_integer(plain_digits(text), number);
  if (error != std::errc()) refuse_number(text, "overflows 64 bits");
  return number;
}

}  // namespace tenure::plan
