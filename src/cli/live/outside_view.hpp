// The account of a process that cannot be entered, from /proc alone.
#pragma once

#include "attach/process.hpp"
#include "report/report.hpp"

namespace tenure::cli {

report::Report view_from_outside(const attach::Process& process, const std::string& why_not_inside);

}  // namespace tenure::cli
