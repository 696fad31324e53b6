// A problem as a CSV file: minimalloc's columns, and `space`.
#pragma once

#include <array>
#include <map>
#include <span>

#include "plan/csv.hpp"
#include "plan/problem.hpp"

namespace tenure::plan {

class BufferTable {
 public:
  enum Column { kId, kLower, kUpper, kSize, kAlignment, kOffset, kHint, kGaps, kSpace, kColumnCount };

  // Throws InputError, with a message that starts with the line if there is one to blame.
  explicit BufferTable(std::string bytes);

  Problem& problem() { return problem_; }

  // Whatever its letter case.
  std::optional<uint32_t> find_space(std::string_view name) const;

  // The columns that are passed through unread.
  std::vector<std::string> unknown_columns() const;

  // The rows, as comma-separated values, with `offsets` in the offset column.
  std::string with_offsets(std::span<const uint64_t> offsets) const;

 private:
  void find_header();
  void map_columns();
  void read_rows();
  Buffer read_buffer(const Cells& cells);
  uint32_t space_named(std::string_view name);
  CsvReader rows() const { return {std::string_view(text_).substr(rows_start_), separator_, header_line_ + 1}; }

  std::string text_;
  char separator_ = ',';
  size_t header_line_ = 0;
  size_t rows_start_ = 0;
  Cells header_;
  std::array<std::optional<size_t>, kColumnCount> positions_;
  bool inclusive_end_ = false;
  std::map<std::string, uint32_t> spaces_;  // by name in lower case
  Problem problem_;
};

}  // namespace tenure::plan
