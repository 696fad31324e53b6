// What the agent needs of a language's runtime. Each folder here defines one, as `kRuntime`.
#pragma once

#include <algorithm>

#include "base/proc.hpp"
#include "base/stack.hpp"
#include "base/text.hpp"
#include "hook/interposer.hpp"

namespace tenure::holders {
struct Search;
}

namespace tenure::runtimes {

struct HeapWalker {
  // Whether the runtime is in this process. It takes no lock.
  bool (*is_present)();
  // On a thread of its own, which the runtime has never seen.
  void (*walk)(holders::Search& search);
  // How many native pointers may lie between a wrapper and its memory. Where a wrapper can be dropped without freeing
  // anything, a long way is likelier to be a library's list of all its objects than to mean ownership.
  unsigned sure_hops;
  // Where garbage waits for a collector: makes a full collection, on the same thread as `walk`.
  void (*collect)(holders::Search& search) = nullptr;
  // What was left by the last collection of any kind, or zero. It takes no lock.
  uint64_t (*surviving_bytes)() = nullptr;
  // The runtime reads its objects for the walk, which then needs no system::read_memory.
  bool reads_own_heap = false;
};

struct Runtime {
  // Looks for the runtime in this process. It is called at start-up and whenever an engine turns up.
  void (*discover)(const std::vector<std::string>& libraries);
  // The calling thread's frames, or nothing if it has none in this runtime.
  std::optional<StackId> (*capture)(StackTable& table);
  // The same inside malloc or mmap, where entering the runtime is seldom safe. Null if it cannot.
  std::optional<StackId> (*capture_in_malloc)(StackTable& table);
  // Collects garbage, if the runtime is there and knows the calling thread.
  void (*collect)();
  HeapWalker walker;
  // Its functions that the agent stands in for, if any. Name them in agent/exports.map.in.
  std::span<const hook::Entry> (*entries)() = nullptr;
  // For each visit of `tenure attach`, on a thread of its own and before `discover`: catches up with a running runtime.
  // It may leave files in `folder`.
  void (*join)(const std::vector<std::string>& libraries, const std::string& folder) = nullptr;
  // Where its heap is, which a late agent did not see mapped.
  std::optional<proc::Range> (*heap_range)() = nullptr;
};

inline bool has_library(const std::vector<std::string>& libraries, std::string_view prefix) {
  return std::ranges::any_of(libraries, [&](const std::string& path) { return file_name(path).starts_with(prefix); });
}

}  // namespace tenure::runtimes
