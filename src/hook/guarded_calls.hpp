// Sends every call of a family through a guard's stub, whether its caller is linked to it or looks it up.
#pragma once

#include "hook/signature.hpp"
#include "hook/symbols.hpp"

namespace tenure::hook {

// Under the guard, patches the imports of the modules that are loaded. `guard_look_up` then patches later ones too.
// Call it when one of the family's objects turns up, with no lock held. The family is a constant.
void guard_linked_calls(const CallFamily& family) noexcept;

// For each dlsym of a name that has no hook. Returns what to hand out, or null if the look-up should take its course.
void* guard_look_up(std::span<const CallFamily* const> families, Dlsym dlsym, void* handle, const char* symbol,
                    const void* caller) noexcept;

}  // namespace tenure::hook
