#pragma once

#include "cli/plan/options.hpp"

namespace tenure::cli {

enum class FileKind { kBuffers, kGguf, kOnnx, kHuggingFace };

// By its name or its first bytes. It takes nothing from a pipe.
FileKind kind_of_file(const std::string& path);

// `tenure plan MODEL...`. Returns the exit status.
int plan_models(const PlanOptions& options);

}  // namespace tenure::cli
