// Sets up what the agent watches with, whether it was preloaded or has come late.
#pragma once

namespace tenure::agent {

// Once, inside `hook::observe`.
void start_watching();

bool has_own_malloc();

}  // namespace tenure::agent
