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

// The agent's side of hook/diverted_frees.hpp.
struct FreeDiversion {
  bool (*begin)(void* block) noexcept;
  bool (*end)(void* block) noexcept;
};

struct Pools {
  // Puts every engine on the pool. `locate` says where a refusal came from. False if there is no memory to start with.
  bool (*pool_all)(StackId (*locate)());
  // Call it before any hook uses the rest.
  void (*divert_frees_with)(FreeDiversion diversion);
  // For a diverted block.
  bool (*free)(void* block) noexcept;
#define TENURE_MEMBER(engine) const engine::Pooling* of_##engine;
  TENURE_POOLED_ENGINES(TENURE_MEMBER)
#undef TENURE_MEMBER
};

}  // namespace tenure::engines

// See record/private_interface.hpp.
extern "C" [[gnu::visibility("default")]] const tenure::engines::Pools* tenure_private_adapters(const char* interface);
