#pragma once

#include <vector>

#include "agent/sampling/interval_map.hpp"
#include "agent/sampling/sampler.hpp"
#include "base/proc.hpp"
#include "hook/object.hpp"

namespace tenure::agent {

// Until this is called, mmap and its kin only forward.
void start_sampling_mmap();
// For one that was made before the agent came.
void note_earlier_mapping(proc::Range range, Author author);

// On the recorder's thread.
void list_sampled_mappings(const hook::Census& census);
// Where the hooks keep the addresses of mappings, which a scan must not take for the program's pointers.
std::vector<proc::Range> pages_about_mappings();

// Who made each anonymous mapping. The C library's own, for malloc and thread stacks, do not pass the hooks.
std::vector<Interval<Author>> anonymous_mappings();

}  // namespace tenure::agent
