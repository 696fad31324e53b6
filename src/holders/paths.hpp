// Turns an owner's route into the path that a programmer would write.
#pragma once

#include "holders/graph.hpp"
#include "record/walk.hpp"

namespace tenure::holders {

// A holder without figures. The owner's route must begin at a root.
record::Holder path_to(const Graph& graph, NodeId owner);

}  // namespace tenure::holders
