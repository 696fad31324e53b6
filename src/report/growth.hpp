#pragma once

#include "report/detectors.hpp"

namespace tenure::report {

// Whether what collections leave keeps rising. That may be old garbage, which only a full collection settles.
bool survivors_rise(const History& history);

}  // namespace tenure::report
