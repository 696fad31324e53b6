#include "pool/sweeper.hpp"

#include <utility>

#include "base/guest_thread.hpp"
#include "base/system.hpp"

namespace tenure::pool {

void Sweeper::wake() noexcept {
  const std::lock_guard lock(mutex_);
  wanted_ = true;
  woken_.notify_one();
  start();
}

void Sweeper::start() noexcept {
  if (started_ || pauses_ || !wanted_) return;
  try {
    started_ = start_guest_thread("tenure-pool", [this] { run(); }) == 0;
  } catch (const std::bad_alloc&) {
  }
}

void Sweeper::pause(bool begins) noexcept {
  const Uncancellable uncancellable;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  std::unique_lock lock(mutex_);
  pauses_ = std::max(0, pauses_ + (begins ? 1 : -1));  // the pools may have been made during the pause
  if (!begins) return start();
  woken_.notify_all();
  woken_.wait_until(lock, deadline, [this] { return !started_; });
  const pid_t thread = std::exchange(thread_, 0);
  lock.unlock();
  wait_until_gone(thread, deadline);
}

void Sweeper::run() {
  std::unique_lock lock(mutex_);
  thread_ = system::thread_id();
  const auto is_paused = [this] { return pauses_ > 0; };
  for (;;) {
    woken_.wait(lock, [&] { return wanted_ || is_paused(); });
    if (woken_.wait_for(lock, kTick, is_paused)) break;
    wanted_ = false;
    lock.unlock();
    bool again = true;
    try {
      again = sweep_();
    } catch (const std::exception&) {  // short of memory, so all the more reason to go on
    }
    lock.lock();
    wanted_ |= again;
  }
  started_ = false;
  woken_.notify_all();
}

void Sweeper::after_fork(bool in_child) {
  if (in_child) {
    started_ = false;
    pauses_ = thread_ = 0;
    new (&woken_) std::condition_variable;  // the old one still counts the parent's thread as waiting
  }
  mutex_.unlock();
}

}  // namespace tenure::pool
