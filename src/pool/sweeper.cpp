#include "pool/sweeper.hpp"

#include <thread>

#include "base/guest_thread.hpp"

namespace tenure::pool {

void Sweeper::wake() noexcept {
  const std::lock_guard lock(mutex_);
  wanted_ = true;
  woken_.notify_one();
  try {
    if (!started_) started_ = start_guest_thread("tenure-pool", [this] { run(); }) == 0;
  } catch (const std::bad_alloc&) {
  }
}

void Sweeper::run() {
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      woken_.wait(lock, [this] { return wanted_; });
      wanted_ = false;
    }
    for (bool again = true; again;) {
      std::this_thread::sleep_for(kTick);
      try {
        again = sweep_();
      } catch (const std::exception&) {  // short of memory, so all the more reason to go on
      }
    }
  }
}

void Sweeper::after_fork(bool in_child) {
  if (in_child) {
    started_ = false;
    new (&woken_) std::condition_variable;  // the old one still counts the parent's thread as waiting
  }
  mutex_.unlock();
}

}  // namespace tenure::pool
