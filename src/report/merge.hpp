// Many workers and hosts as one report.
#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace tenure::report {

// Equal for the same fault in any process. Folders and addresses differ from host to host, so they play no part;
// without `lines`, nor does an edit that moved the code within its function.
std::string site_key(const Finding& finding, bool lines = true);

// Findings with the same site become one, with a share for each process. A process that comes twice counts once.
Report merge(std::vector<Report> reports);

// The same for the workers of one recording. A single process's report stays as it is.
Report merge_workers(Report report);

}  // namespace tenure::report
