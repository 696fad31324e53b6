#pragma once

#include "cli/plan/options.hpp"

namespace tenure::cli {

// `tenure plan BUFFERS.csv`. Returns the exit status.
int plan_buffers(const PlanOptions& options);

}  // namespace tenure::cli
