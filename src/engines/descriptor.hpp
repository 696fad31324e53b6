// What tenure knows of an engine. Each folder here has a descriptor.hpp with one `kDescriptor`, and with the list of
// its entry points, from which the build makes the agent's exports.
#pragma once

#include <optional>

#include "hook/signature.hpp"
#include "record/snapshot.hpp"
#include "runtimes/marks.hpp"

namespace tenure::engines {

using record::Level;
using record::Type;
using runtimes::Mark;
using runtimes::Text;

// What to do about a finding. No type or language means any, and the first that matches wins.
struct Advice {
  std::string_view kind;
  const Type* type;
  std::optional<Language> language;
  std::string_view text;
  bool is_for_devices = false;  // it matches only there, and its text may have {} for the device's number
};

// A cache with a bound, inside the engine or its server. It is known by a function that allocates for it.
struct KnownCache {
  std::string_view function;  // a pattern, as in a mark
  std::string_view advice;
};

struct Descriptor {
  const char* name;
  std::span<const Type* const> types;
  // Its own libraries, whose mallocs are part of its objects.
  runtimes::Marks modules;
  // The rest of its code: bindings, headers and helpers.
  runtimes::Marks bindings;
  std::span<const Advice> advice;
  // A sentence on the caches that it keeps in malloc.
  std::string_view inner_caches;
  // It gives memory to tenure's own pool, whose calls are not watched.
  bool is_driver = false;
  // Its functions without a hook, for the guard to check.
  hook::CallFamily guarded_calls;
  // Where it has no object for a model: the type that its models' weights have, among other things.
  const Type* weights = nullptr;
  std::span<const KnownCache> known_caches;
  // The object whose arena keeps what a run took from malloc, for versions and bindings that give no figures of it.
  const Type* arena_owner = nullptr;
  // The start of its loader's file name. That finds functions of the same names in its plug-ins, which are not watched.
  std::string_view loader;
};

}  // namespace tenure::engines
