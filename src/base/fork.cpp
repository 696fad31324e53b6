#include "base/fork.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <utility>

namespace tenure {
namespace {

constexpr size_t kRanks = static_cast<size_t>(ForkRank::kStacks) + 1;

struct Handlers {
  std::atomic<void (*)()> lock;
  void (*unlock)(bool);
};

constinit std::array<Handlers, kRanks> handlers{};
// Another thread may add a rank in the middle of a fork.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<bool, kRanks> locked{};

void lock_all() {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    const auto lock = handlers[rank].lock.load();
    locked[rank] = lock != nullptr;
    if (lock) lock();
  }
}

void unlock_all(bool in_child) {
  for (size_t rank = kRanks; rank-- > 0;) {
    if (std::exchange(locked[rank], false)) handlers[rank].unlock(in_child);
  }
}

}  // namespace

void hold_across_fork(ForkRank rank, void (*lock)(), void (*unlock)(bool in_child)) {
  [[maybe_unused]] static const int added =
      pthread_atfork(lock_all, [] { unlock_all(false); }, [] { unlock_all(true); });
  handlers[static_cast<size_t>(rank)].unlock = unlock;
  handlers[static_cast<size_t>(rank)].lock = lock;
}

}  // namespace tenure
