// The agent's start-up.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/confinement.hpp"
#include "agent/exec_hooks.hpp"
#include "agent/pooling.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/malloc_hooks.hpp"
#include "agent/sampling/mmap_hooks.hpp"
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
namespace {

// A program that only takes a function's address can have a stub for it, which is no definition.
bool is_defined_by_program(const void* function) {
  const char* module = module_name_at(function);
  Dl_info unused;
  void* symbol = nullptr;
  return module && !*module && dladdr1(function, &unused, &symbol, RTLD_DL_SYMENT) && symbol &&
         static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF;
}

[[gnu::constructor]] void start() {
  prepare_for_exec();
  prepare_for_confinement();
  hook::observe([] {
    const void* first_malloc = dlsym(RTLD_DEFAULT, "malloc");
    const bool has_own_malloc = is_defined_by_program(first_malloc);
    const void* allocator = has_own_malloc ? first_malloc : allocator_address();
    set_allocator_module(allocator);
    identify_allocator(allocator);
    if (has_own_malloc) hook::notice("The program has a malloc of its own, which is not sampled.");
    // An adopted object is the library's to count from then on.
    hook::recorder()->on_adoption = [](const void* address) {
      hook::observe([&] { hook::ledger().remove(address); });
      forget_sampled_block(address);
    };
    runtimes::discover();
    hook::on_new_library(runtimes::discover);
    hook::locate_misuse_with(runtimes::here);
    if (const char* gap = secure_getenv(record::kSamplingGapVariable)) set_sampling_gap(parse_size(gap));
    start_sampling_malloc();
    start_sampling_mmap();
    start_following_wakers();
    start_surveying();
    start_answering_requests();
    start_pooling();

    // The program that `tenure run` started is recorded from the outset; its children wait until they make something.
    // So does a program with its own malloc, which might not survive a second thread.
    const char* launcher = std::getenv(record::kLauncherVariable);
    if (launcher && launcher == std::to_string(getppid()) && !has_own_malloc) hook::recorder()->snapshot_now();
  });
}

}  // namespace
}  // namespace tenure::agent
