/* Preloaded before the agent, it fails the allocations of tenure's libraries, and nobody else's.
 *
 * FAIL="THREAD FIRST LAST" fails those numbered FIRST to LAST on the host's threads (h), on tenure's own (t), or on any
 * once main has begun (m). At exit the file COUNT gets how many there were. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

static long seen;
static int in_main;

/* The programs call it first. */
void main_begins(void) { in_main = 1; }

static int on_tenures_thread(void) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  return !strncmp(name, "tenure", 6);
}

static int must_fail(void* caller) {
  struct dl_find_object module;
  if (_dl_find_object(caller, &module) != 0 || !strstr(module.dlfo_link_map->l_name, "/libtenure")) return 0;
  char* rest = getenv("FAIL");
  if (*rest == 'm' ? !in_main : on_tenures_thread() != (*rest == 't')) return 0;
  const long number = __atomic_add_fetch(&seen, 1, __ATOMIC_RELAXED), first = strtol(rest + 1, &rest, 10);
  if (number < first || number > strtol(rest, NULL, 10)) return 0;
  errno = ENOMEM;
  return 1;
}

static __typeof__(malloc)* next_malloc;
static __typeof__(calloc)* next_calloc;
static __typeof__(realloc)* next_realloc;
static __typeof__(posix_memalign)* next_posix_memalign;

/* All at once, since a later look-up could come from inside dlerror. */
static void find_next(void) {
  if (next_posix_memalign) return;
  next_malloc = (__typeof__(next_malloc))dlsym(RTLD_NEXT, "malloc");
  next_calloc = (__typeof__(next_calloc))dlsym(RTLD_NEXT, "calloc");
  next_realloc = (__typeof__(next_realloc))dlsym(RTLD_NEXT, "realloc");
  next_posix_memalign = (__typeof__(next_posix_memalign))dlsym(RTLD_NEXT, "posix_memalign");
}

#define FAILS() (find_next(), must_fail(__builtin_return_address(0)))

/* Each ends in a jump, so that the agent sees the true caller. */
void* malloc(size_t bytes) { return FAILS() ? NULL : next_malloc(bytes); }
void* calloc(size_t count, size_t bytes) { return FAILS() ? NULL : next_calloc(count, bytes); }
void* realloc(void* block, size_t bytes) { return FAILS() ? NULL : next_realloc(block, bytes); }
int posix_memalign(void** block, size_t alignment, size_t bytes) {
  return FAILS() ? ENOMEM : next_posix_memalign(block, alignment, bytes);
}

/* The recorder's thread has a heap of its own, whose first word names that thread. Without it, it uses malloc.
 * The thread calls this as it starts. */
int uname(struct utsname* names) {
  void** own_heap_user = (void**)dlsym(RTLD_DEFAULT, "tenure_private_own_heap_1");
  if (own_heap_user && *getenv("FAIL") != 'h' && on_tenures_thread()) *own_heap_user = NULL;
  return ((__typeof__(uname)*)dlsym(RTLD_NEXT, "uname"))(names);
}

static void write_count(int status, void* unused) {
  (void)status, (void)unused;
  FILE* file = getenv("COUNT") ? fopen(getenv("COUNT"), "w") : NULL;
  if (file) fprintf(file, "%ld", seen), fclose(file);
}

/* Registered before the loader's own handler, it runs after every destructor. */
__attribute__((constructor)) static void count_at_exit(void) { on_exit(write_count, NULL); }
