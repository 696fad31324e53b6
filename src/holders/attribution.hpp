// Decides which owner each target belongs to. Memory is full of stale pointers, so one pointer proves little: an owner
// counts only if others like it lead to the suspect's other objects too.
#pragma once

#include "holders/graph.hpp"
#include "holders/native_heap.hpp"

namespace tenure::holders {

// For an owner that is more than `sure_hops` pointers away.
inline constexpr unsigned kLongestWay = 16;

// For each target. The graph's routes must have been chosen.
std::vector<std::optional<NodeId>> find_owners(std::span<const Target> targets, const Surroundings& surroundings,
                                               const Graph& graph, unsigned sure_hops);

}  // namespace tenure::holders
