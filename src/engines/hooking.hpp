// What every engine's hooks use.
#pragma once

#include "engines/pools.hpp"
#include "hook/guarded_calls.hpp"
#include "hook/interposer.hpp"
#include "hook/objects.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::engines {

using cpu::ByValue;
using hook::made;
using hook::notice;
using hook::Object;
using hook::observe;
using hook::release_once;
using hook::releasing;
using hook::source;
using hook::Uses;
using runtimes::here;

// What `tenure run` was asked for.
struct PoolSettings {
  bool pools_all = false;
  bool limits_devices = false;
};

// For the agent to call at start-up.
void use_pools(const Pools& pools, PoolSettings settings);

// Null before that. Even without --pool, the program may put an engine on the pool through the library.
const Pools* pools();
bool pools_all();
bool limits_devices();

// The budget of a space outside the host. All are set before `use_pools` says that there are any.
void limit_driver_space(std::string space, uint64_t bytes);
std::optional<uint64_t> limit_of_driver_space(const std::string& space);

// Loading and releasing a model leave much that is free in malloc. Under --pool, this gives it back.
void trim_malloc();

}  // namespace tenure::engines
