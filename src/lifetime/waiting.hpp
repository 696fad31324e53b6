#pragma once

#include <algorithm>
#include <thread>

#include "base/units.hpp"

namespace tenure::lifetime {

// Polls, so that the frequent operations which it waits for have nobody to notify. False if time ran out.
template <class Condition>
bool wait_until(Condition done, Duration patience) {
  const Clock::time_point began = Clock::now();
  for (Duration nap = std::chrono::microseconds(50); !done();) {
    const Duration left = patience - (Clock::now() - began);
    if (left <= Duration::zero()) return false;
    std::this_thread::sleep_for(std::min(nap, left));
    nap = std::min<Duration>(nap * 2, std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace tenure::lifetime
