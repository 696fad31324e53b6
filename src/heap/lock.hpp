#pragma once

#include <mutex>

namespace tenure::heap {

// For all of this layer's tables. A host block needs it only to make an account. It is held across fork.
// Its holder may ask the registry a question, but must not make or close anything.
inline constinit std::mutex tables_mutex;

}  // namespace tenure::heap
