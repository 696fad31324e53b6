// Puts the guard in front of a function without knowing its prototype.
#pragma once

#include "hook/signature.hpp"

namespace tenure::hook {

// A function that checks the objects among its arguments, and has them in use while it forwards the call. It is
// `function` itself once all stubs are taken. The signature is a constant.
void* guard_stub(void* function, const Signature& signature) noexcept;

// For a function of which only the name and the code are known. It is `function` itself if that takes no argument.
void* guard_stub(void* function, std::string_view name) noexcept;

}  // namespace tenure::hook
