// The walk for the holder of one object that a binding knows. It needs no agent.
#pragma once

#include <string>

#include "base/stack.hpp"

namespace tenure::runtimes {

// "held by CACHE -> [*] (Model)", or why that is not known. See tenure_name_holder.
std::string describe_holder(Language language, void* runtime, const void* object);

}  // namespace tenure::runtimes
