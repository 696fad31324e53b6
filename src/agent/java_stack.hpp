#pragma once

#include "base/stack.hpp"

namespace tenure::agent {

// The calling thread's Java frames, or nothing if it has none. It enters the JVM, which is safe in an
// engine's hook and not inside malloc.
std::optional<StackId> capture_java_stack(StackTable& table);

}  // namespace tenure::agent
