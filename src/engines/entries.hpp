// The functions of each engine that the agent stands in for.
#pragma once

#include <span>

#include "engines/watcher.hpp"

// One line per engine. Its folder defines `entries` in the namespace of that name.
#define TENURE_ENGINES(ENGINE) \
  ENGINE(cuda)                 \
  ENGINE(llama)                \
  ENGINE(onnxruntime)          \
  ENGINE(torch)

namespace tenure::engines {

#define TENURE_DECLARE(engine)      \
  namespace engine {                \
  std::span<const Entry> entries(); \
  }
TENURE_ENGINES(TENURE_DECLARE)
#undef TENURE_DECLARE

#define TENURE_LIST(engine) engine::entries,
inline constexpr std::span<const Entry> (*kEngines[])() = {TENURE_ENGINES(TENURE_LIST)};
#undef TENURE_LIST

}  // namespace tenure::engines
