#pragma once

namespace tenure::agent {

// Connects the engines' hooks to libtenure's pooling, and applies --pool and --budget. Call it once, at start-up.
void start_pooling();

}  // namespace tenure::agent
