#pragma once

#include "report/detectors/detectors.hpp"

namespace tenure::report {

// What each stack held along the timeline. The detectors must have run.
Profile profile_of(Analysis& analysis);

}  // namespace tenure::report
