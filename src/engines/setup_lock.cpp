#include "engines/setup_lock.hpp"

#include <mutex>

#include "base/fork.hpp"

namespace tenure::engines {
namespace {

constinit std::mutex mutex;
constinit thread_local bool is_held = false;

}  // namespace

SetupLock::SetupLock() {
  [[maybe_unused]] static const bool is_held_across_fork = [] {
    hold_across_fork(ForkRank::kEngines, [] { mutex.lock(); }, [](bool) { mutex.unlock(); });
    return true;
  }();
  mutex.lock();
  is_held = true;
}

SetupLock::~SetupLock() {
  is_held = false;
  mutex.unlock();
}

bool SetupLock::is_held_by_this_thread() { return is_held; }

}  // namespace tenure::engines
