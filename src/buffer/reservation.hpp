// Arenas: the memory that plans are reserved in. include/tenure/plan.h states the rules.
#pragma once

#include <span>

#include "lifetime/lifetime.hpp"
#include "tenure/plan.h"

namespace tenure::buffer {

// Where chunks come from: tenure's allocator for the space, or the caller's.
struct BufferType {
  lifetime::Space space = lifetime::Space::kHost;
  void* context = nullptr;
  tenure_chunk_allocator allocate = nullptr;
  tenure_destructor destroy = nullptr;

  bool operator==(const BufferType&) const = default;
};

struct Demand {
  BufferType type;
  std::vector<uint64_t> chunks;
  uint64_t alignment = 1;
};

struct Attempt {
  tenure_status status = TENURE_OK;
  uint64_t reused_bytes = 0;
  uint64_t refused_bytes = 0;
  std::vector<lifetime::Handle> chunks;  // only if every demand was met; null for a chunk of no bytes
};

// Called in a handler, for the status that stands for a backend's error.
using StatusOfException = tenure_status (*)();

lifetime::Handle create_arena(lifetime::Handle owner, std::string_view name, StackId site);

// Tries every chunk of every demand, and sets an attempt for each demand. If any was refused, it then undoes them all
// and throws a Failure that lists them. The demands' types differ.
void reserve_in_arena(lifetime::Handle arena, std::span<const Demand> demands, StackId site,
                      StatusOfException status_of_exception, std::vector<Attempt>& attempts);

}  // namespace tenure::buffer
