// Walks a Python heap in one hold of the interpreter's lock. It collects nothing.
#pragma once

#include "holders/search.hpp"
#include "runtimes/python/frames.hpp"

namespace tenure::runtimes::python {

void walk_heap(const Interpreter& python, holders::Search& search);

}  // namespace tenure::runtimes::python
