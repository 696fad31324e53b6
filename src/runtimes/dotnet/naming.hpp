// Describes the graph of a .NET heap, while the program still stands still. A node has its object's address and class.
// An edge's slot is the field's offset, a stack's function, or the index of a static field.
#pragma once

#include "holders/search.hpp"
#include "runtimes/dotnet/types.hpp"

namespace tenure::runtimes::dotnet {

// Addresses are used again, so the one in a closed wrapper means nothing. A SafeHandle that is disposed but not closed
// still has its memory, and is marked so.
void drop_closed_owners(Types& types, holders::Graph& graph);

// It also chooses the routes.
void describe(Types& types, std::span<const StaticField> statics, holders::Search& search);

}  // namespace tenure::runtimes::dotnet
