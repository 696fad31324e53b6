// One HTML file that needs no other: the style, the scripts of page/, and the data that they draw.
#pragma once

#include <string>
#include <string_view>

namespace tenure::report {

// A live report keeps asking the server that it came from for newer data.
enum class PageKind { kReport, kLiveReport, kPlan };

std::string html_page(PageKind kind, std::string_view json);

// The user's text as a page shows it: printable, and cut to a length that cannot swell the page.
std::string shown(std::string_view text, size_t longest = 400);

}  // namespace tenure::report
