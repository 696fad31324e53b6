// How the agent's hooks reach each engine's pooling.cpp, which is in libtenure. So --pool and the library's calls
// share one path to the pool.
#pragma once

#include "base/stack.hpp"
#include "engines/folders.hpp"

namespace tenure::engines {

#define TENURE_DECLARE(engine)   \
  namespace engine {             \
  struct Pooling;                \
  extern const Pooling kPooling; \
  }
TENURE_POOLED_ENGINES(TENURE_DECLARE)
#undef TENURE_DECLARE

struct Pools {
  // Puts every engine on the pool. `locate` says where a refusal came from. False if there is no memory to start with.
  bool (*pool_all)(StackId (*locate)());
#define TENURE_MEMBER(engine) const engine::Pooling* of_##engine;
  TENURE_POOLED_ENGINES(TENURE_MEMBER)
#undef TENURE_MEMBER
};

}  // namespace tenure::engines

// See record/private_interface.hpp.
extern "C" [[gnu::visibility("default")]] const tenure::engines::Pools* tenure_private_adapters(const char* interface);
