// The functions that the agent stands in for. Each engine's hooks define `entries` with TENURE_DEFINE_ENTRIES.
#pragma once

#include "engines/descriptors.hpp"
#include "engines/folders.hpp"
#include "hook/interposer.hpp"

namespace tenure::engines {

#define TENURE_DECLARE(engine)            \
  namespace engine {                      \
  std::span<const hook::Entry> entries(); \
  [[gnu::weak]] void join_loaded();       \
  }
TENURE_ENGINES(TENURE_DECLARE)
#undef TENURE_DECLARE

struct EntryPoints {
  const Descriptor* engine;
  std::span<const hook::Entry> (*entries)();
};

#define TENURE_LIST(engine) {&engine::kDescriptor, engine::entries},
inline constexpr EntryPoints kEntryPoints[] = {TENURE_ENGINES(TENURE_LIST)};
#undef TENURE_LIST

// For each visit of `tenure attach`. An engine defines this if patching import slots does not reach all its callers.
inline void join_loaded() {
#define TENURE_JOIN(engine) \
  if (engine::join_loaded) engine::join_loaded();
  TENURE_ENGINES(TENURE_JOIN)
#undef TENURE_JOIN
}

#define TENURE_FAMILY(engine) &engine::kDescriptor.guarded_calls,
inline constexpr const hook::CallFamily* kCallFamilies[] = {TENURE_ENGINES(TENURE_FAMILY)};
#undef TENURE_FAMILY

}  // namespace tenure::engines
