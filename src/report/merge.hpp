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

// These are not yet safe to print. "4711", with " on HOST" where the report has several hosts.
std::string process_name(const ProcessReport& process, const Report& report);
// "process 4711", or "3 of 8 processes".
std::string whereabouts(const Finding& finding, const Report& report);
std::string describe(const Share& share, const Report& report);

}  // namespace tenure::report
