/* Preloaded, it fails the allocations that libtenure's own code makes on one thread, and no others. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

void* __libc_malloc(size_t bytes);                     /* NOLINT: glibc's names */
void* __libc_memalign(size_t alignment, size_t bytes); /* NOLINT */

static __thread long until_failure = -1;
static int failure_lasts;
static long failures;

/* After `allocations` more, or never if that is -1. Returns how many have failed so far. */
long fail_tenures_allocations(long allocations, int lasts) {
  until_failure = allocations;
  failure_lasts = lasts;
  return failures;
}

static int fails(const void* caller) {
  Dl_info place;
  if (until_failure < 0 || !dladdr(caller, &place) || !strstr(place.dli_fname, "libtenure.so")) return 0;
  const int is_due = until_failure == 0;
  if (!is_due || !failure_lasts) --until_failure;
  failures += is_due;
  return is_due;
}

void* malloc(size_t bytes) { return fails(__builtin_return_address(0)) ? NULL : __libc_malloc(bytes); }

void* aligned_alloc(size_t alignment, size_t bytes) {
  return fails(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, bytes);
}
