// Which processes a live view shows.
#pragma once

#include "record/reader.hpp"

namespace tenure::report {

// While any process runs, leaves out those that have ended or fallen silent. A finished recording stays whole.
void keep_current(record::Recording& recording, double now_unix_seconds);

// Its recording is open, and has missed no sample.
bool is_running(const record::ProcessRecording& process, double now_unix_seconds);

}  // namespace tenure::report
