// Walks a .NET heap at the end of one full collection, which is the only time that the runtime shows it.
#pragma once

#include "holders/search.hpp"

namespace tenure::runtimes::dotnet {

void walk_heap(holders::Search& search);

}  // namespace tenure::runtimes::dotnet
