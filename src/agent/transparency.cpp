// Hooks that watch nothing. They keep the agent's presence from changing what the host can do.
#include <sched.h>

#include "base/system.hpp"
#include "hook/barrier.hpp"

namespace {

// The kernel lets only a single-threaded process enter a user or mount namespace.
void become_single_threaded() {
  tenure::hook::observe([] { tenure::hook::recorder()->rest(); });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int unshare(int flags) noexcept {
  become_single_threaded();
  return tenure::system::unshare(flags);
}

int setns(int descriptor, int kind) noexcept {
  become_single_threaded();
  return tenure::system::enter_namespace(descriptor, kind);
}

// A program built with AddressSanitizer otherwise refuses to start when any library is preloaded.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }
}
#pragma GCC visibility pop
