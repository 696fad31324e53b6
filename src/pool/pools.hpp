// The pools of this process, one for each space. Everything here is thread-safe, and throws backend::Error.
#pragma once

#include <string>
#include <vector>

#include "pool/pool.hpp"

namespace tenure::pool {

// Made at first use, and never destroyed. It gives idle memory back by itself, and is safe across fork.
// TENURE_CHECK=1 in the environment turns the checking mode on.
Pool& pool_for(Space space);
// Null if it has not been made.
Pool* find_pool(Space space);

// All of the host's pool, of which `pool_for` gives the main arena.
class Arenas;
Arenas& host_arenas();

// What stands behind tenure_malloc.
class Malloc;
Malloc& process_malloc();
// The same for small buffers, which the registry charges itself.
Malloc& buffer_malloc();

class EngineBlocks;
EngineBlocks& engine_blocks();

struct SpaceUsage {
  Space space;
  Usage usage;
};

// Of the pools that exist, with the host's small blocks. It makes no driver call.
std::vector<SpaceUsage> usage_by_space();

// Gives back all that is cached in a space, thread caches too, and returns how many bytes.
uint64_t trim(Space space);
uint64_t trim_all();

// Sweeper::pause, for the thread that gives idle memory back.
void pause_sweeping(bool begins) noexcept;

// Pool::release_graph_blocks, in every space.
void release_graph_blocks();

// Waits for the device's freed blocks, trims, and drops tenure's hold on its context. The next use takes it again.
// Throws Fault::kBusy while tenure has memory, streams or events there.
void release_context(int device);

}  // namespace tenure::pool
