// Walks a Java heap through JVMTI. Each pass is a pause of its own, and none causes a collection.
#pragma once

#include "holders/search.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

void walk_heap(Interface* vm, holders::Search& search);
void collect_heap(Interface* vm, holders::Search& search);

}  // namespace tenure::runtimes::java
