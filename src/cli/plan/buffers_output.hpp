#pragma once

#include <string>

#include "plan/problem.hpp"

namespace tenure::cli {

// One line that says whether a space fits, and how sure that is.
std::string plan_headline(const plan::Space& space, const plan::SpacePlan& planned);

std::string plan_as_text(const plan::Problem& problem, const plan::Plan& plan);
std::string plan_as_json(const plan::Problem& problem, const plan::Plan& plan);

}  // namespace tenure::cli
