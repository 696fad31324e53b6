// Turns a misuse of an engine's object into a finding.
#pragma once

#include "record/snapshot.hpp"

namespace tenure::hook {

// What is remembered of a released object.
struct Release {
  const record::Type* type = nullptr;
  StackId made_at = StackId::kUnknown;
  StackId released_at = StackId::kUnknown;
};

// Until this is called, findings have native stacks.
void locate_misuse_with(StackId (*capture)());
// Use it inside `observe`.
StackId place_of_call();

// The finding is at the current call. `released_role` names the earlier release, if its place is known.
void report_misuse(const char* kind, const char* detail, const Release& earlier,
                   const char* released_role = "released") noexcept;

}  // namespace tenure::hook
