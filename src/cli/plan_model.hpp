#pragma once

#include "cli/plan_options.hpp"

namespace tenure::cli {

// `tenure plan MODEL.gguf`. Returns the exit status.
int plan_model(const PlanOptions& options);

}  // namespace tenure::cli
