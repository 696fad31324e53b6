#pragma once

#include "report/detectors/detectors.hpp"

namespace tenure::report {

// Whether what collections leave keeps rising, enough to be worth a full one. Only that tells it from old garbage.
bool survivors_rise(const History& history);

}  // namespace tenure::report
