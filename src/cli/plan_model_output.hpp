#pragma once

#include <string>
#include <vector>

#include "cli/plan_model_devices.hpp"
#include "model/fit.hpp"

namespace tenure::cli {

enum class ModelVerdict { kFits, kTooLarge, kUnknown };

struct ModelAnswer {
  std::string file;
  model::Model model;
  model::Settings settings;
  Machine machine;
  std::vector<model::Need> needs;
  ModelVerdict verdict = ModelVerdict::kUnknown;
  std::vector<model::Remedy> remedies;
  std::vector<std::string> notes;
};

std::string answer_headline(const ModelAnswer& answer);
std::string answer_text(const ModelAnswer& answer);
std::string answer_json(const ModelAnswer& answer);

}  // namespace tenure::cli
