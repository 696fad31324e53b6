#pragma once

#include <vector>

#include "agent/sampling/interval_map.hpp"
#include "agent/sampling/sampler.hpp"

namespace tenure::agent {

// Until this is called, mmap and its kin only forward.
void start_sampling_mmap();

// Who made each anonymous mapping. The C library's own, for malloc and thread stacks, do not pass the hooks.
std::vector<Interval<Author>> anonymous_mappings();

}  // namespace tenure::agent
