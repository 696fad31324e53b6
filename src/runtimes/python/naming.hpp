// Describes the graph of a Python heap. A node's object is its address, and the slot of an edge from the locals is the
// text of its name.
#pragma once

#include "holders/search.hpp"
#include "runtimes/python/objects.hpp"

namespace tenure::runtimes::python {

// Where an object is a module's globals or a class, its kind of anchor.
holders::Anchor anchor_of(Objects& objects, Reference object);

// It also chooses the routes. What no anchor reaches, and has no other references, is garbage.
void describe(Objects& objects, holders::Search& search);

}  // namespace tenure::runtimes::python
