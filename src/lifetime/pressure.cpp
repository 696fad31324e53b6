#include "lifetime/pressure.hpp"

#include <algorithm>
#include <optional>
#include <thread>

#include "lifetime/immortal.hpp"
#include "lifetime/waiting.hpp"

namespace tenure::lifetime {
namespace {

using Callback = std::pair<tenure_pressure_callback, void*>;

// Bounded, because the callback may be waiting for a lock that this thread has, such as Python's.
constexpr Duration kPatience = std::chrono::milliseconds(500);

struct Pressure {
  std::mutex mutex;
  std::vector<Callback> callbacks;
  Duration window = std::chrono::seconds(1);
  std::optional<Clock::time_point> last_ended;
  std::atomic<std::thread::id> runner;
};

Pressure& pressure() { return immortal<Pressure>(); }

bool none_running() { return pressure().runner.load() == std::thread::id(); }
bool running_here() { return pressure().runner.load() == std::this_thread::get_id(); }

}  // namespace

void add_pressure_callback(tenure_pressure_callback callback, void* context) {
  if (!callback) fail(TENURE_INVALID_ARGUMENT, "the pressure callback is null");
  const std::lock_guard lock(pressure().mutex);
  pressure().callbacks.emplace_back(callback, context);
}

void remove_pressure_callback(tenure_pressure_callback callback, void* context) {
  std::unique_lock lock(pressure().mutex);
  const bool known = std::erase(pressure().callbacks, Callback(callback, context)) > 0;
  lock.unlock();
  if (!known) fail(TENURE_INVALID_ARGUMENT, "no such pressure callback was added");
  if (!running_here()) wait_until(none_running, Duration::max());
}

void set_pressure_window(Duration window) {
  const std::lock_guard lock(pressure().mutex);
  pressure().window = window;
}

bool signal_pressure(Space space, uint64_t bytes) {
  Pressure& state = pressure();
  std::unique_lock lock(state.mutex);
  if (!none_running()) {
    lock.unlock();
    return !running_here() && wait_until(none_running, kPatience);
  }
  if (state.callbacks.empty() || (state.last_ended && Clock::now() - *state.last_ended < state.window)) return false;
  const std::vector<Callback> callbacks = state.callbacks;
  state.runner = std::this_thread::get_id();
  for (const Callback& callback : callbacks) {
    // An earlier one may have removed it.
    if (std::ranges::count(state.callbacks, callback) == 0) continue;
    lock.unlock();
    try {
      callback.first(callback.second, static_cast<tenure_space>(space), bytes);
    } catch (...) {
    }
    lock.lock();
  }
  state.last_ended = Clock::now();
  state.runner = std::thread::id();
  return true;
}

void freeze_pressure() { pressure().mutex.lock(); }

void thaw_pressure(bool in_child) {
  if (in_child && !running_here()) pressure().runner = std::thread::id();
  pressure().mutex.unlock();
}

}  // namespace tenure::lifetime
