// As .NET has its text. Each gives nothing for text that is not valid.
#pragma once

#include <string>

namespace tenure {

std::u16string to_utf16(std::string_view text);
std::string to_utf8(std::u16string_view text);

}  // namespace tenure
