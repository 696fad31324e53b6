// How an engine's hooks count its objects. Use these inside `observe`.
#pragma once

#include "hook/barrier.hpp"
#include "hook/guard.hpp"

namespace tenure::hook {

// Call `made` after the engine has made the object and `releasing` before it frees it, or another thread
// could get the same address in between. Unknown addresses are ignored.
inline void made(const void* address, const Object& object) {
  forget_release(address);
  ledger().add(address, object);
  recorder()->wake();
}

inline void resized(const void* address, int64_t change) { ledger().resize(address, change); }
inline void releasing(const void* address) { ledger().remove(address); }

}  // namespace tenure::hook
