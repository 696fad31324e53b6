// Reads the counters that HotSpot keeps for jstat.
#pragma once

#include <cstdint>

namespace tenure::runtimes::java {

// Call it once the JVM has started.
void find_heap_counters();

// What the heap holds outside its eden. Zero if that is not known, as under -XX:-UsePerfData.
uint64_t surviving_bytes();

}  // namespace tenure::runtimes::java
