#include "agent/watching.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "agent/pooling.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/malloc_hooks.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "agent/sampling/refusals.hpp"
#include "agent/sampling/sampler.hpp"
#include "agent/sampling/survey.hpp"
#include "agent/sampling/wakers.hpp"
#include "agent/walks/walks.hpp"
#include "base/modules.hpp"
#include "hook/barrier.hpp"
#include "hook/guard.hpp"
#include "hook/symbols.hpp"
#include "record/environment.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {

bool has_own_malloc() {
  const void* first = dlsym(RTLD_DEFAULT, "malloc");
  const char* module = module_name_at(first);
  return module && !*module && hook::is_definition(first);
}

void start_watching() {
  const void* first_malloc = dlsym(RTLD_DEFAULT, "malloc");
  const bool is_in_program = has_own_malloc();
  const void* allocator = is_in_program ? first_malloc : allocator_address();
  set_allocator_module(allocator);
  identify_allocator(allocator);
  if (is_in_program) hook::notice("The program has a malloc of its own, which is not sampled.");
  // An adopted object is the library's to count from then on.
  hook::recorder()->on_adoption = [](const void* address) {
    hook::observe([&] { hook::ledger().remove(address); });
    forget_sampled_block(address);
  };
  runtimes::discover();
  hook::on_new_library(runtimes::discover);
  hook::locate_misuse_with(runtimes::here);
  if (const char* gap = secure_getenv(record::kSamplingGapVariable)) set_sampling_gap(parse_size(gap));
  start_noting_refusals();
  start_sampling_malloc();
  start_sampling_mmap();
  start_following_wakers();
  start_surveying();
  start_answering_requests();
  start_pooling();
}

}  // namespace tenure::agent
