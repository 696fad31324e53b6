#include "base/utf16.hpp"

#include <codecvt>
#include <locale>

// It is deprecated, and the standard library has nothing in its place.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace tenure {

using Converter = std::wstring_convert<std::codecvt_utf8_utf16<char16_t>, char16_t>;

std::u16string to_utf16(std::string_view text) { return Converter("", u"").from_bytes(text.begin(), text.end()); }
std::string to_utf8(std::u16string_view text) { return Converter("", u"").to_bytes(text.begin(), text.end()); }

}  // namespace tenure
