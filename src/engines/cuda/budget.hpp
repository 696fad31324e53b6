// `tenure run --budget` for a device or pinned memory. Engines keep their own caches there, so it limits what they
// take from the driver.
#pragma once

#include <string>

#include "record/containment.hpp"

namespace tenure::engines::cuda {

// A refusal is recorded. Use it inside `observe`.
bool budget_admits(const record::Type& call, const std::string& space, uint64_t bytes);

}  // namespace tenure::engines::cuda
