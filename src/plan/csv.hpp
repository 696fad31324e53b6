// Rows of cells, in the forms that spreadsheets save.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::plan {

using Cells = std::vector<std::string>;

// Throws InputError past the limit on a table, in which empty cells count too.
void check_cell_count(size_t cells);

// Drops a byte-order mark, and turns UTF-16 into UTF-8.
std::string decode_text(std::string bytes);

class CsvReader {
 public:
  CsvReader(std::string_view text, char separator, size_t first_line)
      : rest_(text), separator_(separator), next_line_(first_line) {}

  // The next row that is not empty, with its cells trimmed and without empty cells at its end. False if there is
  // none. Throws InputError.
  bool read(Cells& cells);

  // Where that row starts.
  size_t line() const { return line_; }

 private:
  void read_cell(std::string& cell);

  std::string_view rest_;
  char separator_;
  size_t next_line_;
  size_t line_ = 0;
  size_t cells_read_ = 0;
};

// Removes the first line from `text`, whichever line end it has.
std::string_view take_line(std::string_view& text);

void append_row(std::string& text, const Cells& cells);

// "12", "12.0" or "1.2e1". Throws InputError for what is not whole, or could be read in two ways.
int64_t parse_whole_number(std::string_view text);

}  // namespace tenure::plan
