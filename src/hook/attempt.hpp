#pragma once

#include "hook/barrier.hpp"

namespace tenure::hook {

// As `observe`, for what goes on when nothing is recorded, and can do without its result. False if `work` failed.
template <class Work>
bool attempt(Work work) noexcept {
  const Unsampled own_work;
  const int host_errno = errno;
  bool done = false;
  try {
    work();
    done = true;
  } catch (const std::exception&) {
  }
  errno = host_errno;
  return done;
}

}  // namespace tenure::hook
