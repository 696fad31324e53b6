// The functions that the agent stands in for. Each engine's hooks define `entries` with TENURE_DEFINE_ENTRIES.
#pragma once

#include "engines/descriptors.hpp"
#include "engines/folders.hpp"
#include "hook/interposer.hpp"

namespace tenure::engines {

#define TENURE_DECLARE(engine)            \
  namespace engine {                      \
  std::span<const hook::Entry> entries(); \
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

#define TENURE_FAMILY(engine) &engine::kDescriptor.guarded_calls,
inline constexpr const hook::CallFamily* kCallFamilies[] = {TENURE_ENGINES(TENURE_FAMILY)};
#undef TENURE_FAMILY

}  // namespace tenure::engines
