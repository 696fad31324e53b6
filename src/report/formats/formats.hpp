#pragma once

#include <string>

#include "report/formats/sources.hpp"
#include "report/report.hpp"

namespace tenure::report {

std::string render_text(const Report& report, bool colour);
std::string render_json(const Report& report);
std::string render_prometheus(const Report& report);

// These need Detail::kStacks.
std::string render_html(const Report& report, const Sources& sources);
// What the page draws, as JSON. A served page expects newer samples about once in `pace`.
std::string render_page_data(const Report& report, const Sources& sources, std::chrono::seconds pace);
std::string render_pprof(const Report& report);

struct Screen {
  size_t columns = 120;
  size_t rows = 40;
  bool colour = false;
  bool by_growth = false;
};

std::string render_top(const Report& report, const Screen& screen);

}  // namespace tenure::report
