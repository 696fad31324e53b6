// Each gives one model's figures on the machine, without the GPUs' overhead. Each throws InputError.
#pragma once

#include "cli/plan/model_output.hpp"

namespace tenure::cli {

ModelAnswer plan_gguf(const std::string& file, const PlanOptions& options, const Machine& machine);
ModelAnswer plan_onnx(const std::string& file, const PlanOptions& options, const Machine& machine);
ModelAnswer plan_hugging_face(const std::string& file, const PlanOptions& options, const Machine& machine);

}  // namespace tenure::cli
