// Doing a job: calling the user's code, and reading the gauge around it.
#pragma once

#include "residency/state.hpp"

namespace tenure::residency {

// Outside the lock. It writes only what the job finds.
void run(Job& job, Gauge& gauge) noexcept;

}  // namespace tenure::residency
