// The one barrier between tenure's bookkeeping and the host.
#pragma once

#include <cerrno>
#include <exception>

#include "base/race_detector.hpp"
#include "hook/watch.hpp"

namespace tenure::hook {

// While one exists, this thread's allocations are not sampled: they are tenure's own, or are counted exactly.
class Unsampled {
 public:
  Unsampled() { ++depth; }
  ~Unsampled() { --depth; }
  Unsampled(const Unsampled&) = delete;

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned depth = 0;
};

// Runs a hook's bookkeeping so that the host sees nothing of it. A failure ends the watching, and nothing else.
template <class Work>
void observe(Work work) noexcept {
  const Unsampled own_work;
  if (!watching()) return;
  const HiddenFromRaceDetector hidden;
  const int host_errno = errno;
  try {
    work();
  } catch (const std::exception& error) {
    stop_watching(error.what());
  }
  errno = host_errno;
}

// For a fork handler, which must not throw. `new (std::nothrow)` does not cover what the constructor allocates.
template <class Kind, class... Arguments>
Kind* make_or_null(Arguments... arguments) noexcept {
  try {
    return new Kind(arguments...);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace tenure::hook
