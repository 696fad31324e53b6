// llama.cpp's settings, from the options and back. Each throws InputError.
#pragma once

#include "cli/plan/model_output.hpp"
#include "model/settings.hpp"

namespace tenure::cli {

// The expressions of --override-tensor, and what they match.
std::vector<std::string> host_patterns_from(const PlanOptions& options);
model::KeptOnHost matcher_of(const std::vector<std::string>& patterns);

model::Settings settings_from(const PlanOptions& options, const model::Model& model, const Machine& machine);

// A draft model shares all but its layers' placement and its cache's types with the model that it serves.
struct DraftChoices {
  uint32_t gpu_layers;
  std::pair<const model::TensorType*, const model::TensorType*> cache_types;
};
DraftChoices draft_choices_from(const PlanOptions& options, const model::Model& draft);
model::Settings draft_settings(const DraftChoices& choices, model::Settings settings);

Layout layout_of(const model::Model& model, const model::Settings& settings, std::vector<model::Need> needs);

}  // namespace tenure::cli
