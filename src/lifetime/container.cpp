#include "lifetime/container.hpp"

#include "base/cgroup.hpp"
#include "lifetime/budget.hpp"

namespace tenure::lifetime {
namespace {

// Reading the figures takes about as long as touching this much memory.
constexpr uint64_t kLargeRequest = kMiB;
constexpr Duration kShelfLife = std::chrono::milliseconds(100);

// Read by every allocation, so kept apart from whatever is written often.
struct alignas(64) {
  std::atomic<bool> following{true};
  std::atomic<bool> limited{false};
  std::atomic<Clock::time_point> read_at;
  std::atomic<const char*> root{""};
} constinit state;

}  // namespace

void follow_container(const char* root) {
  state.root = root;
  state.following = true;
  reread_container_budget();
}

bool following_container() { return state.following && state.limited; }

void stop_following_container() { state.following = false; }

void refresh_container_budget(Space space, uint64_t bytes) {
  if (space != Space::kHost || !state.following) return;
  if (use_alarm.raised ||
      (bytes >= kLargeRequest && state.limited && Clock::now() - state.read_at.load() > kShelfLife)) {
    reread_container_budget();
  }
}

void reread_container_budget() {
  if (!state.following) return;
  const std::optional<ContainerMemory> container = container_memory(state.root.load());
  Scope& process = root_scope();
  transact_privileged([&](Transaction& transaction) {
    transaction.lock(process);
    if (!state.following) return;
    settle(transaction, process);
    Account& figures = account(process, Space::kHost);
    // Bytes that are charged but not yet touched are in no figure of the container, hence the cap.
    figures.limit =
        container ? std::min(container->limit_bytes, figures.used + container->available_bytes) : kUnlimited;
    use_alarm.mark = figures.used + (container ? std::max(container->available_bytes / 8, kLargeRequest) : kGiB);
    state.limited = container.has_value();
    state.read_at = Clock::now();
    use_alarm.raised = false;
  });
}

}  // namespace tenure::lifetime
