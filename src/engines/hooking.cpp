#include "engines/hooking.hpp"

#include <map>

#include "base/system.hpp"

namespace tenure::engines {
namespace {

constinit std::atomic<const Pools*> table = nullptr;
constinit std::atomic<PoolSettings> asked;
constinit std::map<std::string, uint64_t>* driver_limits = nullptr;

}  // namespace

void use_pools(const Pools& pools, PoolSettings settings) {
  table = &pools;
  asked = settings;
}

const Pools* pools() { return table.load(std::memory_order_acquire); }
bool pools_all() { return asked.load().pools_all; }
bool limits_devices() { return asked.load().limits_devices; }

void limit_driver_space(std::string space, uint64_t bytes) {
  if (!driver_limits) driver_limits = new std::map<std::string, uint64_t>;
  driver_limits->insert_or_assign(std::move(space), bytes);
}

std::optional<uint64_t> limit_of_driver_space(const std::string& space) {
  return limits_devices() && driver_limits->contains(space) ? std::optional(driver_limits->at(space)) : std::nullopt;
}

void trim_malloc() {
  if (pools_all()) system::trim_malloc();
}

}  // namespace tenure::engines
