// The agent's start-up.
#include <unistd.h>

#include <cstdlib>

#include "agent/confinement.hpp"
#include "agent/exec_hooks.hpp"
#include "agent/watching.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "record/environment.hpp"

namespace tenure::agent {
namespace {

[[gnu::constructor]] void start() {
  const int host_errno = errno;
  hook::learn_how_loaded();
  prepare_for_exec();
  prepare_for_confinement();
  errno = host_errno;
  if (hook::came_late()) return;
  hook::observe([] {
    start_watching();
    // The program that `tenure run` started is recorded from the outset; its children wait until they make something.
    // So does a program with its own malloc, which might not survive a second thread.
    const char* launcher = std::getenv(record::kLauncherVariable);
    if (launcher && launcher == std::to_string(getppid()) && !has_own_malloc()) hook::recorder()->snapshot_now();
  });
}

}  // namespace
}  // namespace tenure::agent
