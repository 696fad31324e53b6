#include "report/formats/html_page.hpp"

#include "base/text.hpp"

extern "C" const char tenure_page_style[], tenure_page_dom[], tenure_page_common[], tenure_page_timeline[],
    tenure_page_stacks[], tenure_page_flame[], tenure_page_report[], tenure_page_live[], tenure_page_plan[];

namespace tenure::report {
namespace {

constexpr std::string_view kPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'{}">
<link rel="icon" href="data:,">
<title>tenure</title>
<style>
{}</style>
</head>
<body>
<noscript>This page draws itself with JavaScript. For the same as text, leave out --format html.</noscript>
<script type="application/json" id="data">{}</script>
<script type="module">
{}</script>
</body>
</html>
)";

std::string script_of(PageKind kind) {
  const std::string common = std::string(tenure_page_dom) + tenure_page_common;
  if (kind == PageKind::kPlan) return common + tenure_page_plan;
  return common + tenure_page_timeline + tenure_page_stacks + tenure_page_flame + tenure_page_report +
         (kind == PageKind::kLiveReport ? tenure_page_live : "");
}

}  // namespace

std::string html_page(PageKind kind, std::string_view json) {
  // With no "<" in it, nothing in the data can end its element.
  std::string data;
  for (const char letter : json) data += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  const std::string_view connections = kind == PageKind::kLiveReport ? "; connect-src 'self'" : "";
  return strf(kPage, connections, +tenure_page_style, data, script_of(kind));
}

std::string shown(std::string_view text, size_t longest) {
  if (text.size() <= longest) return printable(text);
  while (longest > 0 && (text[longest] & 0xc0) == 0x80) --longest;
  return printable(text.substr(0, longest)) + "...";
}

}  // namespace tenure::report
