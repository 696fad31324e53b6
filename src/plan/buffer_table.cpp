#include "plan/buffer_table.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "plan/validator.hpp"

namespace tenure::plan {
namespace {

using Column = BufferTable::Column;
using enum BufferTable::Column;

constexpr size_t kMostLinesAboveHeader = 1000;
constexpr size_t kMostBytesToHeadersEnd = 4 * kMiB;
constexpr std::string_view kDefaultSpace = "host";

// The main names come first, in the order of Column.
constexpr std::pair<std::string_view, Column> kNames[] = {
    {"id", kId},         {"lower", kLower}, {"upper", kUpper}, {"size", kSize},   {"alignment", kAlignment},
    {"offset", kOffset}, {"hint", kHint},   {"gaps", kGaps},   {"space", kSpace}, {"buffer", kId},
    {"buffer_id", kId},  {"start", kLower}, {"begin", kLower}, {"end", kUpper},
};
constexpr int kRequiredColumns = 4;

std::optional<Column> column_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name, &std::pair<std::string_view, Column>::first);
  return found == std::end(kNames) ? std::nullopt : std::optional(found->second);
}

Cells as_header(std::string_view line, char separator) {
  Cells names;
  try {
    CsvReader(line, separator, 1).read(names);
  } catch (const InputError&) {
    return {};  // a title may hold anything
  }
  for (std::string& name : names) name = lower_case(name);
  return names;
}

int count_required(const Cells& names) {
  unsigned seen = 0;
  for (const std::string& name : names) seen |= 1U << column_named(name).value_or(kColumnCount);
  return std::popcount(seen % (1U << kRequiredColumns));
}

[[noreturn]] void refuse_line(size_t line, std::string_view fault) {
  throw InputError(strf("line {}: {}", line, fault));
}

uint64_t parse_bytes(std::string_view text) {
  const bool has_unit = !text.empty() && std::string_view("bBkKmMgGtT").find(text.back()) != std::string_view::npos;
  if (has_unit) return parse_size(text);
  const int64_t bytes = parse_whole_number(text);
  if (bytes < 0) throw InputError(strf("{} is negative", bytes));
  return static_cast<uint64_t>(bytes);
}

std::optional<uint64_t> parse_offset(std::string_view text) {
  return text == "-1" ? std::nullopt : std::optional(parse_bytes(text));
}

int64_t parse_upper(std::string_view text, bool inclusive) {
  const int64_t time = parse_whole_number(text);
  if (inclusive && time == INT64_MAX) throw InputError(strf("the time after {} overflows 64 bits", time));
  return time + inclusive;
}

// "LOWER-UPPER" or "LOWER-UPPER@BEGIN:END", separated by spaces.
std::vector<Extent> parse_gaps(std::string_view text, bool inclusive) {
  std::vector<Extent> gaps;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text = trimmed(text.substr(word.size()));
    const size_t at = std::min(word.find('@'), word.size());
    const size_t dash = word.find('-', 1);
    const size_t colon = word.find(':', at);
    if (dash >= at || (at < word.size() && colon == std::string_view::npos)) {
      throw InputError(strf("'{}' is not a gap such as 3-5 or 3-5@0:1024", printable(word)));
    }
    Extent& gap = gaps.emplace_back();
    gap.lower = parse_whole_number(word.substr(0, dash));
    gap.upper = parse_upper(word.substr(dash + 1, at - dash - 1), inclusive);
    if (at == word.size()) continue;
    gap.begin = parse_bytes(word.substr(at + 1, colon - at - 1));
    gap.end = parse_bytes(word.substr(colon + 1));
  }
  return gaps;
}

void check_ids_differ(const std::vector<Buffer>& buffers, const std::vector<size_t>& lines) {
  std::vector<std::pair<size_t, size_t>> hashed;
  hashed.reserve(buffers.size());
  for (const Buffer& buffer : buffers) hashed.emplace_back(std::hash<std::string>()(buffer.id), hashed.size());
  std::ranges::sort(hashed, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::tie(buffers[a.second].id, a.second) < std::tie(buffers[b.second].id, b.second);
  });
  std::optional<std::pair<size_t, size_t>> repeat;  // the earliest, and what it repeats
  for (size_t index = 1; index < hashed.size(); ++index) {
    const std::pair pair(hashed[index].second, hashed[index - 1].second);
    if (hashed[index].first == hashed[index - 1].first && buffers[pair.first].id == buffers[pair.second].id) {
      repeat = std::min(repeat.value_or(pair), pair);
    }
  }
  if (!repeat) return;
  refuse_line(lines[repeat->first], strf("duplicate id '{}', first used on line {}",
                                         printable(buffers[repeat->first].id), lines[repeat->second]));
}

// A spreadsheet's row of sums would otherwise be planned as one huge buffer.
bool ends_in_totals(const std::vector<Buffer>& buffers) {
  if (buffers.size() < 3) return false;
  const std::string id = lower_case(buffers.back().id);
  uint64_t sum = 0;
  for (const Buffer& buffer : buffers) sum += buffer.size;
  return (id.ends_with("total") || id.starts_with("total") || id == "sum") && sum == 2 * buffers.back().size;
}

}  // namespace

BufferTable::BufferTable(std::string bytes) : text_(decode_text(std::move(bytes))) {
  find_header();
  map_columns();
  read_rows();
  if (problem_.spaces().empty()) space_named(kDefaultSpace);
}

void BufferTable::find_header() {
  int most = 1;
  std::string_view rest = text_;
  for (size_t line = 1; line <= kMostLinesAboveHeader && !rest.empty() && most < kRequiredColumns; ++line) {
    const std::string_view text = take_line(rest);
    if (text_.size() - rest.size() > kMostBytesToHeadersEnd) break;
    for (const char separator : {',', ';', '\t', '|'}) {
      Cells names = as_header(text, separator);
      if (count_required(names) <= most) continue;
      most = count_required(names);
      header_ = std::move(names);
      separator_ = separator;
      header_line_ = line;
      rows_start_ = text_.size() - rest.size();
    }
  }
  if (!header_.empty()) return;
  if (trimmed(text_).empty()) throw InputError("the file is empty");
  if (text_.find('\0') != std::string::npos)
    throw InputError("byte 0: this is neither CSV text nor a GGUF, ONNX or safetensors model");
  refuse_line(1, "expected a header row with the columns id, lower, upper and size");
}

void BufferTable::map_columns() {
  for (size_t position = 0; position < header_.size(); ++position) {
    const auto column = column_named(header_[position]);
    if (!column) continue;
    if (const auto other = positions_[*column]) {
      refuse_line(header_line_, strf("the columns '{}' and '{}' mean the same", header_[*other], header_[position]));
    }
    positions_[*column] = position;
    inclusive_end_ |= header_[position] == "end";
  }
  for (int column = 0; column < kRequiredColumns; ++column) {
    if (!positions_[column]) refuse_line(header_line_, strf("there is no '{}' column", kNames[column].first));
  }
}

void BufferTable::read_rows() {
  std::vector<size_t> lines;
  CsvReader reader = rows();
  try {
    for (Cells cells; reader.read(cells); lines.push_back(reader.line())) problem_.add(read_buffer(cells));
  } catch (const InputError& error) {
    refuse_line(reader.line(), error.what());
  }
  check_ids_differ(problem_.buffers(), lines);
  if (ends_in_totals(problem_.buffers())) refuse_line(lines.back(), "this is a row of totals, not a buffer; remove it");
  if (const auto fault = find_fault_in_fixed(problem_))
    refuse_line(lines[fault->buffer], "the fixed " + fault->message);
}

Buffer BufferTable::read_buffer(const Cells& cells) {
  if (cells.size() > header_.size()) {
    throw InputError(strf("there are {}, but the header has {}", plural(cells.size(), "cell"), header_.size()));
  }
  // The output gives every row the header's width.
  check_cell_count((problem_.buffers().size() + 1) * header_.size());
  const auto cell = [&](Column column) {
    const size_t position = positions_[column].value_or(cells.size());
    return position < cells.size() ? std::string_view(cells[position]) : std::string_view();
  };
  const auto read = [&](Column column, auto& target, auto parse) {
    try {
      if (!cell(column).empty()) {
        target = parse(cell(column));
      } else if (column < kRequiredColumns) {
        throw InputError("the cell is empty");
      }
    } catch (const InputError& error) {
      throw InputError(strf("column '{}': {}", header_[*positions_[column]], error.what()));
    }
  };
  Buffer buffer;
  read(kId, buffer.id, std::identity());
  read(kLower, buffer.lower, parse_whole_number);
  read(kUpper, buffer.upper, [&](std::string_view text) { return parse_upper(text, inclusive_end_); });
  read(kSize, buffer.size, parse_bytes);
  read(kAlignment, buffer.alignment, parse_bytes);
  read(kOffset, buffer.fixed_offset, parse_offset);
  read(kHint, buffer.hint, parse_offset);
  read(kGaps, buffer.gaps, [&](std::string_view text) { return parse_gaps(text, inclusive_end_); });
  if (inclusive_end_ && buffer.upper <= buffer.lower) {
    throw InputError(strf("buffer '{}' has a reversed range: it ends at {}, before it starts at {}",
                          printable(buffer.id), buffer.upper - 1, buffer.lower));
  }
  buffer.space = space_named(cell(kSpace).empty() ? kDefaultSpace : cell(kSpace));
  return buffer;
}

uint32_t BufferTable::space_named(std::string_view name) {
  if (const auto space = find_space(name)) return *space;
  const std::string key = lower_case(name);
  return spaces_[key] = problem_.add_space({.name = key == kDefaultSpace ? key : std::string(name)});
}

std::optional<uint32_t> BufferTable::find_space(std::string_view name) const {
  const auto found = spaces_.find(lower_case(name));
  return found == spaces_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> BufferTable::unknown_columns() const {
  std::vector<std::string> names;
  std::ranges::copy_if(header_, std::back_inserter(names),
                       [](const std::string& name) { return !name.empty() && !column_named(name); });
  return names;
}

std::string BufferTable::with_offsets(std::span<const uint64_t> offsets) const {
  const size_t position = positions_[kOffset].value_or(header_.size());
  std::string text;
  Cells cells = header_;
  const auto append = [&](std::string offset) {
    cells.resize(std::max(header_.size(), position + 1));
    cells[position] = std::move(offset);
    append_row(text, cells);
  };
  append("offset");
  CsvReader reader = rows();
  for (const uint64_t offset : offsets) {
    reader.read(cells);
    append(std::to_string(offset));
  }
  return text;
}

}  // namespace tenure::plan
