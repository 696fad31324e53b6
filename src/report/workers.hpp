// What shows only in several processes together.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

// It is too short to judge alone, but several others ran the same command.
bool is_one_of_many_workers(const record::ProcessRecording& process, const record::Recording& recording);

// A short-lived worker's leak stands only if the same site grew in several of them.
void keep_leaks_that_workers_share(Report& report);

// Sets each process's proportional bytes.
void share_pages(const record::Recording& recording, Report& report);

}  // namespace tenure::report
