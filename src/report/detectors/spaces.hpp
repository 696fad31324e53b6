// How memory spaces relate: some lie in the host's memory, and one object may have parts in several.
#pragma once

#include "report/detectors/detectors.hpp"

namespace tenure::report {

bool is_device(std::string_view space);
// Pinned memory, and an integrated or a software device.
bool is_in_host_memory(const record::ProcessRecording& recording, std::string_view space);

// Of a finding and its parts.
uint64_t bytes_in_host_memory(const Analysis& analysis, const Finding& finding);
// Tells each finding of its objects' parts.
void add_parts_in_other_spaces(Analysis& analysis);

}  // namespace tenure::report
