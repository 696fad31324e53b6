// Runs the detectors over a recording.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

enum class Detail { kFindings, kStacks };

class Symbolizer;

Report analyse(const record::Recording& recording);
// For those who read many recordings, or one many times: the symbolizer keeps each module that it has read.
Report analyse(const record::Recording& recording, Detail detail, Symbolizer& symbolizer);

}  // namespace tenure::report
