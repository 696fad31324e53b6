// Holds locks across fork in a fixed order. pthread_atfork alone would follow the order of first use.
#pragma once

namespace tenure {

// Outermost first: a thread that holds the locks of one may wait for those of a later one.
enum class ForkRank { kEngines, kSources, kStreamWaiters, kPools, kStacks };

// Once for each rank. `lock` runs before every fork, and `unlock` after it, in both processes.
void hold_across_fork(ForkRank rank, void (*lock)(), void (*unlock)(bool in_child));

}  // namespace tenure
