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

constexpr Duration kDefaultRest = std::chrono::seconds(1);

// A refusal that the callbacks could not avert.
struct Unrelieved {
  Clock::time_point when;
  Shortage shortage;
  uint64_t room;
};

struct Pressure {
  std::mutex mutex;
  std::vector<Callback> callbacks;
  std::optional<Duration> window;  // if the program has set one
  std::optional<Clock::time_point> last_ended;
  std::optional<Unrelieved> unrelieved;
  std::atomic<std::thread::id> runner;

  bool rests(const Shortage& shortage) const {
    if (window) return last_ended && Clock::now() - *last_ended < *window;
    if (!unrelieved || Clock::now() - unrelieved->when >= kDefaultRest) return false;
    // If this request would have fitted then, all that keeps it out has come since, and may be garbage.
    const Shortage& earlier = unrelieved->shortage;
    return shortage.refuser != earlier.refuser || shortage.space != earlier.space || shortage.bytes > unrelieved->room;
  }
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

bool signal_pressure(const Shortage& shortage) {
  Pressure& state = pressure();
  std::unique_lock lock(state.mutex);
  if (!none_running()) {
    lock.unlock();
    return !running_here() && wait_until(none_running, kPatience);
  }
  if (state.callbacks.empty() || state.rests(shortage)) return false;
  const std::vector<Callback> callbacks = state.callbacks;
  state.runner = std::this_thread::get_id();
  for (const Callback& callback : callbacks) {
    // An earlier one may have removed it.
    if (std::ranges::count(state.callbacks, callback) == 0) continue;
    lock.unlock();
    try {
      callback.first(callback.second, static_cast<tenure_space>(shortage.space), shortage.bytes);
    } catch (...) {
    }
    lock.lock();
  }
  state.last_ended = Clock::now();
  state.runner = std::thread::id();
  return true;
}

void note_unrelieved(const Shortage& shortage, uint64_t room) {
  const std::lock_guard lock(pressure().mutex);
  pressure().unrelieved = {Clock::now(), shortage, room};
}

void freeze_pressure() { pressure().mutex.lock(); }

void thaw_pressure(bool in_child) {
  if (in_child && !running_here()) pressure().runner = std::thread::id();
  pressure().mutex.unlock();
}

}  // namespace tenure::lifetime
