#pragma once

#include <string>

#include "cli/plan/model_output.hpp"
#include "plan/problem.hpp"

namespace tenure::cli {

std::string plan_as_html(const std::string& file, const plan::Problem& problem, const plan::Plan& plan);
std::string answer_html(const ModelAnswer& answer);

}  // namespace tenure::cli
