#pragma once

#include <string>

#include "report/report.hpp"

namespace tenure::report {

std::string render_text(const Report& report, bool colour);
std::string render_json(const Report& report);

}  // namespace tenure::report
