// Keeps the process scope's host budget at what tenure has plus what the container still has room for.
#pragma once

#include "base/units.hpp"
#include "lifetime/types.hpp"

namespace tenure::lifetime {

// This is the default. `root` stands in for "/", and must last until the next call.
void follow_container(const char* root = "");
bool following_container();

// Call it with the process scope locked.
void stop_following_container();

// Before a charge of `bytes`, outside every lock: reads the container's figures again if they may be out of date.
void refresh_container_budget(Space space, uint64_t bytes);
// Reads them now, since memory has just been given back.
void reread_container_budget();

}  // namespace tenure::lifetime
