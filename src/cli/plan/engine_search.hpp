// Finds the user's own llama.cpp or ONNX Runtime.
#pragma once

#include "cli/plan/options.hpp"

namespace tenure::cli {

enum class EngineKind { kLlama, kOnnxRuntime };

// The one that --engine names. Throws InputError if a path holds no engine, or the only model's is not among them.
std::optional<std::string> named_engine(const PlanOptions& options, EngineKind kind);

// One that the environment leads to, unless --engine is given. The working directory is never searched.
std::optional<std::string> installed_engine(const PlanOptions& options, EngineKind kind);

}  // namespace tenure::cli
