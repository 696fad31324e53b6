// One fault can show as several growing series. This makes one finding of them.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

// For the leaks of one process. What another counts too is dropped, and the rest of one line is added up.
void join_by_cause(std::vector<Finding>& leaks);

void absorb(Finding& whole, const Finding& part);

}  // namespace tenure::report
