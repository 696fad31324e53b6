// Runs the detectors over a recording.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

enum class Detail { kFindings, kStacks };

class Symbolizer;

// `own` has the patterns of --own.
Report analyse(const record::Recording& recording, std::span<const std::string> own = {});
// For those who read many recordings, or one many times: the symbolizer keeps each module that it has read.
Report analyse(const record::Recording& recording, Detail detail, Symbolizer& symbolizer,
               std::span<const std::string> own = {});

}  // namespace tenure::report
