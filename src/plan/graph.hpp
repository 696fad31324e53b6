// Works out buffers' lifetimes from a graph of operations.
#pragma once

#include <span>

#include "plan/problem.hpp"

namespace tenure::plan {

// A tensor, and the operation that computes it from `sources`. Nodes run in order, and refer only to earlier ones.
struct Node {
  std::string name;
  uint64_t size = 0;
  uint64_t alignment = 1;
  uint32_t space = 0;
  std::vector<uint32_t> sources;
  std::vector<uint32_t> may_overwrite;  // the sources that the operation can compute in place, best first
  std::optional<uint32_t> view_of;      // it has no bytes of its own, but that node's from `view_offset` on
  uint64_t view_offset = 0;
  bool input = false;   // written before the first node runs
  bool output = false;  // read after the last one ran
};

// Where a node's bytes are in the problem's buffers.
struct Location {
  size_t buffer = 0;
  uint64_t offset = 0;
};

// Throws InputError unless `node` can follow `earlier`.
void check_node(std::span<const Node> earlier, const Node& node);

// Adds the buffers that `nodes` need. Node N runs at time N. Throws InputError.
std::vector<Location> add_graph(Problem& problem, std::span<const Node> nodes);

}  // namespace tenure::plan
