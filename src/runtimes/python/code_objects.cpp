#include "runtimes/python/code_objects.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace tenure::runtimes::python {
namespace {

struct Characters {
  const char* first = nullptr;
  size_t count = 0;
  size_t width = 1;
  bool are_ascii = false;

  uint32_t operator[](size_t at) const {
    uint32_t code = 0;
    std::memcpy(&code, first + at * width, width);
    return code;
  }
};

Characters characters_of(const PythonLayout& layout, const char* object) {
  const uint32_t state = field<uint32_t>(object, layout.text_state()) >> layout.text_kind_bit;
  const size_t width = state & 7;
  if (!(state & 8) || width > sizeof(uint32_t)) return {};
  const bool ascii = state & 16;
  return {object + (ascii ? layout.ascii_text : layout.compact_text), field<size_t>(object, layout.object_length()),
          width, ascii};
}

// Python keeps each undecodable byte of a file name as a lone surrogate.
void append_character(std::string& text, uint32_t code) {
  code >= 0xDC80 && code <= 0xDCFF ? text.push_back(static_cast<char>(code)) : append_utf8(text, code);
}

// Six bits in each byte, lowest first, and the sign in the lowest of all.
int64_t signed_number(std::string_view bytes) {
  int64_t value = 0;
  for (size_t at = 0; at < std::min<size_t>(bytes.size(), 6); ++at) {
    value |= int64_t{bytes[at] & 63} << 6 * at;
    if (!(bytes[at] & 64)) break;
  }
  return value & 1 ? -(value >> 1) : value >> 1;
}

}  // namespace

std::string text_of(const PythonLayout& layout, const char* object) {
  const Characters characters = characters_of(layout, object);
  std::string text;
  for (size_t at = 0; at < std::min<size_t>(characters.count, 1024); ++at) append_character(text, characters[at]);
  return text;
}

std::string_view ascii_of(const PythonLayout& layout, const char* object) {
  const Characters characters = characters_of(layout, object);
  return characters.are_ascii ? std::string_view(characters.first, characters.count) : std::string_view();
}

bool text_ends_with(const PythonLayout& layout, const char* object, std::string_view end) {
  const Characters characters = characters_of(layout, object);
  if (characters.count < end.size()) return false;
  const size_t start = characters.count - end.size();
  if (characters.width == 1) return std::string_view(characters.first + start, end.size()) == end;
  for (size_t at = 0; at < end.size(); ++at) {
    if (characters[start + at] != static_cast<uint32_t>(end[at])) return false;
  }
  return true;
}

// An entry's first byte has the top bit set, then 4 bits for its form and 3 for its number of instructions less one.
int line_in(const PythonLayout& layout, const char* code, int offset) {
  enum Form { kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLong = 14, kNoLine = 15 };
  const char* bytes = pointer(code, layout.code_lines);
  const std::string_view table(bytes + layout.bytes_data(), field<size_t>(bytes, layout.object_length()));
  int64_t line = field<int>(code, layout.code_first_line);
  for (size_t at = 0; at < table.size() && offset >= 0; ++at) {
    if (!(table[at] & 0x80)) continue;
    const int form = table[at] >> 3 & 15;
    if (form >= kSameLine && form <= kTwoLinesOn) line += form - kSameLine;
    if (form == kNoColumns || form == kLong) line += signed_number(table.substr(at + 1));
    offset -= 2 * ((table[at] & 7) + 1);
    if (offset < 0 && form == kNoLine) return 0;
  }
  return offset < 0 ? static_cast<int>(line) : 0;
}

}  // namespace tenure::runtimes::python
