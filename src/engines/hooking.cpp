#include "engines/hooking.hpp"

#include "base/system.hpp"

namespace tenure::engines {
namespace {

constinit std::atomic<const Pools*> table = nullptr;
constinit std::atomic<PoolSettings> asked;

}  // namespace

void use_pools(const Pools& pools, PoolSettings settings) {
  table = &pools;
  asked = settings;
}

const Pools* pools() { return table.load(std::memory_order_acquire); }
bool pools_all() { return asked.load().pools_all; }
bool limits_devices() { return asked.load().limits_devices; }

void trim_malloc() {
  if (pools_all()) system::trim_malloc();
}

}  // namespace tenure::engines
