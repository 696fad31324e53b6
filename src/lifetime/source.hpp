#pragma once

#include "record/recorder.hpp"

namespace tenure::lifetime {

// The registry, as a recorder sees it. Adding it to one also makes the registry safe across fork.
record::Source& snapshot_source();

}  // namespace tenure::lifetime
