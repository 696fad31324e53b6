/* Usage: stalled_service fragmented|mapped SECONDS. Serves a request each millisecond, and prints JSON: its slowest
 * malloc and request, and the bytes that the parts of its account should have. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kPage = 4096 };

static void* volatile last;

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static char* map(size_t bytes) {
  char* pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) exit(1);
  return pages;
}

/* A cache of four million entries, half of which have been evicted in no order. */
static void fragment_heap(void) {
  enum { kEntries = 4000000, kBytes = 136, kWithHeader = 144 };
  void** entries = (void**)malloc(kEntries * sizeof *entries);
  for (long at = 0; at < kEntries; ++at) entries[at] = memset(malloc(kBytes), 1, kBytes);
  for (long at = 0; at < kEntries / 2; ++at) free(entries[at * 7919 % (kEntries / 2) * 2]);
  /* Each call sorts only some of the freed blocks, which is malloc's own delay. */
  for (int call = 0; call < kEntries / 5000; ++call) last = malloc(5000), free(last);
  const size_t half = (size_t)kEntries / 2 * kWithHeader;
  printf("{\"parts\": {\"malloc_live\": %zu, \"malloc_free\": %zu}", half + kEntries * sizeof *entries, half);
  last = (void*)entries;
}

/* Every eighth page is resident, so each has a page table to walk. */
static void map_much(void) {
  const size_t bytes = (size_t)8 << 30;
  char* pages = map(bytes);
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < bytes; at += (size_t)8 * kPage) pages[at] = 1;
  printf("{\"parts\": {\"other_mappings\": %zu}", bytes / 8);
}

int main(int count, char** arguments) {
  if (count < 3) return 2;
  strcmp(arguments[1], "mapped") ? fragment_heap() : map_much();
  double slowest_malloc = 0, slowest_request = 0;
  for (const double end = milliseconds() + strtod(arguments[2], NULL) * 1e3; milliseconds() < end; usleep(1000)) {
    const double began = milliseconds();
    last = malloc(5000), free(last);
    const double allocated = milliseconds();
    /* These wait for whoever reads the address space. */
    const size_t bytes = (size_t)16 * kPage;
    munmap(memset(map(bytes), 1, bytes), bytes);
    const double ended = milliseconds();
    if (allocated - began > slowest_malloc) slowest_malloc = allocated - began;
    if (ended - began > slowest_request) slowest_request = ended - began;
  }
  printf(", \"malloc\": %f, \"request\": %f}\n", slowest_malloc, slowest_request);
  return 0;
}
