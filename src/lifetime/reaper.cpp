#include "lifetime/reaper.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>

#include "base/guest_thread.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/waiting.hpp"

namespace tenure::lifetime {
namespace {

struct Reaper {
  std::mutex mutex;
  std::condition_variable posted;
  std::list<std::function<void()>> tasks;
  bool started = false;
  std::atomic<bool> exiting{false};
  std::atomic<std::thread::id> busy_thread;
};

Reaper& reaper() { return immortal<Reaper>(); }

bool has_work() { return !reaper().tasks.empty() && !reaper().exiting; }

void run_first(std::unique_lock<std::mutex>& lock) {
  std::list<std::function<void()>> taken;
  taken.splice(taken.end(), reaper().tasks, reaper().tasks.begin());
  lock.unlock();
  try {
    taken.front()();
  } catch (const std::exception&) {
  }
  taken.clear();
  lock.lock();
}

void serve() {
  for (std::unique_lock lock(reaper().mutex);;) {
    reaper().posted.wait(lock, has_work);
    reaper().busy_thread = std::this_thread::get_id();
    run_first(lock);
    reaper().busy_thread = std::thread::id();
  }
}

}  // namespace

void post_to_reaper(std::function<void()> task) {
  Reaper& state = reaper();
  const std::lock_guard lock(state.mutex);
  if (!state.started) {
    state.started = start_guest_thread("tenure-reaper", serve) == 0;
    // Registered this late, it runs before the handlers that take the engines apart.
    if (state.started) std::atexit([] { reaper().exiting = true; });
  }
  state.tasks.push_back(std::move(task));
  state.posted.notify_one();
}

void drain_reaper() {
  if (const auto drain_streams = stream_drainer.load()) drain_streams(false);
  std::unique_lock lock(reaper().mutex);
  // Only as many as there are now, in case a task posts itself again.
  for (size_t left = reaper().tasks.size(); left > 0 && has_work(); --left) run_first(lock);
  lock.unlock();
  if (reaper().busy_thread.load() == std::this_thread::get_id()) return;
  wait_until([] { return reaper().busy_thread.load() == std::thread::id(); }, std::chrono::seconds(1));
}

void freeze_reaper() { reaper().mutex.lock(); }

void thaw_reaper(bool in_child) {
  Reaper& state = reaper();
  if (in_child) {
    // The old one still counts the parent's thread as a waiter.
    new (&state.posted) std::condition_variable;
    state.started = false;
    state.busy_thread = std::thread::id();
  }
  state.mutex.unlock();
}

}  // namespace tenure::lifetime
