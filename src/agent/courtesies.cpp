// Hooks that watch nothing. They keep the agent's presence from changing what the host can do.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capi/process_recorder.hpp"
#include "engines/watcher.hpp"

namespace {

// The kernel lets only a single-threaded process enter a user or mount namespace.
void become_single_threaded() {
  tenure::engines::observe([] { tenure_private_recorder(TENURE_VERSION)->rest(); });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int unshare(int flags) noexcept {
  become_single_threaded();
  return static_cast<int>(syscall(SYS_unshare, flags));
}

int setns(int descriptor, int kind) noexcept {
  become_single_threaded();
  return static_cast<int>(syscall(SYS_setns, descriptor, kind));
}

// A program built with AddressSanitizer otherwise refuses to start when any library is preloaded.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }
}
#pragma GCC visibility pop
