// The shapes that native memory draws, one for each name. Without an argument it lists them, each with its truth.
// A run takes 250 ticks of 20 ms, and no shape comes near 1 GiB.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <time.h>
#include <unistd.h>

enum { kTicks = 250, kSlots = 1 << 16 };
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static void* volatile kept[kSlots];
static size_t count;
static void* volatile passing;

static void* touch(void* block, size_t bytes) {
  if (!block || block == MAP_FAILED) abort();
  return passing = memset(block, 1, bytes);
}

static _Thread_local size_t wanted;

#define MAKE(bytes) (wanted = (bytes), touch(malloc(wanted), wanted))
#define MAP(bytes, flags, file) touch(mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0), bytes)

static void keep(void* block) { kept[count++] = block; }

static void release_all(void) {
  while (count) {
    free(kept[--count]);
    kept[count] = NULL;
  }
}

static void replace(size_t slot, void* block) {
  free(kept[slot]);
  kept[slot] = block;
}

static size_t below(size_t limit) {
  static unsigned seed = 1;
  return (size_t)rand_r(&seed) % limit;
}

static void churn(void) { free(MAKE(MIB)); }

static void start_thread(void* (*work)(void*), int is_joined) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) != 0) abort();
  if (is_joined) pthread_join(thread, NULL);
}

static void* use_stack(void* unused) {
  volatile char frame[256 * KIB];
  for (size_t at = 0; at < sizeof frame; at += KIB) frame[at] = 1;
  return unused;
}

static void* use_stack_and_wait(void* unused) {
  use_stack(unused);
  pause();
  return NULL;
}

static void* lose_a_block(void* unused) {
  MAKE(400 * KIB);
  return unused;
}

static void* use_a_block(void* unused) {
  churn();
  return unused;
}

static int scratch_file(size_t bytes) {
  const int file = fileno(tmpfile());
  if (ftruncate(file, (off_t)bytes) != 0) abort();
  return file;
}

// Faults.

static void lost(int tick) { MAKE(400 * KIB + (size_t)tick); }  // lost

static void held(int tick) { keep(MAKE(400 * KIB + (size_t)tick)); }  // held

static void small_blocks(int tick) {
  for (int at = 0; at < 4000; ++at) MAKE(64 + (size_t)tick % 32);
}

static void linked_list(int tick) {
  static void* volatile head;
  for (int at = 0; at < 100; ++at) {
    void** node = MAKE(4 * KIB + (size_t)tick);  // linked_list
    passing = NULL;                              // or it would hold the list too
    *node = head;
    head = (void*)node;
  }
}

static void zeroed(int tick) { touch(calloc(100 + (size_t)tick % 2, 4 * KIB), 400 * KIB); }

static void aligned(int tick) { touch(aligned_alloc(4 * KIB, (400 + (size_t)tick % 2 * 4) * KIB), 400 * KIB); }

static void moved_by_realloc(int tick) {
  char* grown = realloc(kept[0], (size_t)(tick + 1) * 400 * KIB);
  touch(grown + (size_t)tick * 400 * KIB, 400 * KIB);
  kept[0] = grown;
}

static void doubling(int tick) {
  if ((tick & (tick - 1)) == 0) kept[0] = realloc(kept[0], (size_t)(tick ? 2 * tick : 1) * 400 * KIB);
  touch((char*)kept[0] + (size_t)tick * 400 * KIB, 400 * KIB);
}

#define ONE_SITE(number) \
  if (tick % 125 == (number) / 4) keep(MAKE(100 * KIB));
#define FIVE(EACH, base) \
  EACH((base) * 5) EACH((base) * 5 + 1) EACH((base) * 5 + 2) EACH((base) * 5 + 3) EACH((base) * 5 + 4)
#define SITES_5(base) FIVE(ONE_SITE, base)
#define SITES_25(base) \
  SITES_5((base) * 5) SITES_5((base) * 5 + 1) SITES_5((base) * 5 + 2) SITES_5((base) * 5 + 3) SITES_5((base) * 5 + 4)

// Each line is a site, and none has enough for a trend.
static void many_sites(int tick) {  // NOLINT(readability-function-size)
  SITES_25(0);
  SITES_25(1);
  SITES_25(2);
  SITES_25(3);
  SITES_25(4);
  SITES_25(5);
  SITES_25(6);
  SITES_25(7);
  SITES_25(8);
  SITES_25(9);
  SITES_25(10);
  SITES_25(11);
  SITES_25(12);
  SITES_25(13);
  SITES_25(14);
  SITES_25(15);
  SITES_25(16);
  SITES_25(17);
  SITES_25(18);
  SITES_25(19);
}

static void anonymous_maps(int tick) { MAP((400 + (size_t)tick % 2 * 4) * KIB, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

static void shared_maps(int tick) { MAP((400 + (size_t)tick % 2 * 4) * KIB, MAP_SHARED | MAP_ANONYMOUS, -1); }

static void shared_segments(int tick) {
  const int segment = shmget(IPC_PRIVATE, (400 + (size_t)tick % 2 * 4) * KIB, 0600);
  touch(shmat(segment, NULL, 0), 400 * KIB);
  shmctl(segment, IPC_RMID, NULL);
}

static void private_file_maps(int tick) {
  static int file;
  if (tick == 0) file = scratch_file(400 * KIB);
  MAP(400 * KIB, MAP_PRIVATE, file);
}

static void one_written_file(int tick) {
  if (tick == 0) kept[0] = mmap(NULL, 128 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, scratch_file(128 * MIB), 0);
  touch((char*)kept[0] + (size_t)tick * 400 * KIB, 400 * KIB);
}

static void reserve_then_commit(int tick) {
  if (tick == 0) kept[0] = mmap(NULL, 512 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* part = (char*)kept[0] + (size_t)tick * 400 * KIB;
  mprotect(part, 400 * KIB, PROT_READ | PROT_WRITE);
  touch(part, 400 * KIB);
}

static void break_moves(int tick) { touch(sbrk((400 + tick % 2 * 4) * (intptr_t)KIB), 400 * KIB); }

static void threads_never_joined(int tick) {
  for (int at = 0; at <= tick % 2; ++at) start_thread(use_stack, 0);
}

static void threads_never_end(int tick) {
  if (tick >= 0) start_thread(use_stack_and_wait, 0);
}

static void lost_by_threads(int tick) { start_thread(lose_a_block, tick >= 0); }

static void tenth_of_each_batch(int tick) {
  for (int at = 0; at < 4; ++at) keep(MAKE(512 * KIB));
  if (tick % 30 != 29) return;
  for (size_t at = 0; at < count; at += 10) kept[at] = NULL;
  release_all();
}

static void rare_and_large(int tick) {
  if (tick % 60 == 20) MAKE(32 * MIB);
  churn();
}

static void lost_then_idle(int tick) {
  if (tick < 110) MAKE(800 * KIB);
}

static void late_start(int tick) {
  if (tick > 130) MAKE(800 * KIB);
  churn();
}

static void above_a_cache(int tick) {
  replace((size_t)tick % 40, MAKE(MIB));
  MAKE(300 * KIB);
}

static void under_noise(int tick) {
  replace(below(8), MAKE(below(4 * MIB) + 1));
  if (tick % 2) MAKE(600 * KIB);
}

static void error_path(int tick) {
  void* block = MAKE(2 * MIB);
  if (tick % 7) free(block);
}

static void quickening(int tick) { MAKE((size_t)(tick + 1) * 4 * KIB); }

// Healthy ones.

static void idle(int tick) { (void)tick; }

static void churning(int tick) { free(MAKE(4 * MIB + (size_t)tick)); }

static void quick_load(int tick) {
  if (tick < 10) keep(MAKE(8 * MIB));
  churn();
}

static void slow_load_then_idle(int tick) {
  if (tick < 110 && tick % 7 == 0) keep(MAKE(6 * MIB));
}

static void slow_load_then_work(int tick) {
  slow_load_then_idle(tick);
  churn();
}

static void full_cache(int tick) { replace((size_t)tick % 100, MAKE(MIB)); }

static void cache_of_random_sizes(int tick) { replace((size_t)tick % 80, MAKE(below(2 * MIB) + 1)); }

static void cache_of_random_keys(int tick) {
  for (int at = 0; at < 3 + tick % 2; ++at) {
    const size_t key = below(300);
    if (!kept[key]) kept[key] = MAKE(400 * KIB);
  }
  churn();
}

static void cache_emptied_when_full(int tick) {
  keep(MAKE(MIB));
  if (tick % 70 == 69) release_all();
}

static void batches(int tick) {
  keep(MAKE(3 * MIB));
  if (tick % 22 == 21) release_all();
}

static void batches_of_random_length(int tick) {
  keep(MAKE(2 * MIB + (size_t)tick));
  if (below(15) == 0 || count > 50) release_all();
}

static void freed_before_the_end(int tick) {
  if (tick < 170) keep(MAKE(600 * KIB));
  if (tick == 170) release_all();
  churn();
}

static void one_peak(int tick) {
  if (tick == 120) keep(MAKE(160 * MIB));  // one_peak
  if (tick == 145) release_all();
  churn();
}

static void one_step(int tick) {
  if (tick == 150) keep(MAKE(120 * MIB));  // one_step
  churn();
}

static void three_loads(int tick) {
  if (tick % 90 == 20) keep(MAKE(30 * MIB));
  churn();
}

static void largest_request_so_far(int tick) {
  static size_t size;
  const size_t request = below(60 * MIB) + (size_t)tick;
  if (request > size) replace(0, MAKE(size = request));
  churn();
}

static void joined_threads(int tick) { start_thread(use_a_block, tick >= 0); }

static void thread_pool(int tick) {
  if (tick < 40) start_thread(use_stack_and_wait, 0);
  churn();
}

static void maps_and_unmaps(int tick) {
  munmap(MAP(4 * MIB, tick % 2 ? MAP_SHARED | MAP_ANONYMOUS : MAP_PRIVATE | MAP_ANONYMOUS, -1), 4 * MIB);
}

static void reads_a_mapped_file(int tick) {
  if (tick == 0) kept[0] = mmap(NULL, 128 * MIB, PROT_READ, MAP_PRIVATE, scratch_file(128 * MIB), 0);
  for (size_t at = 0; at < 400 * KIB; at += 4 * KIB)
    count += (size_t)((volatile char*)kept[0])[(size_t)tick * 400 * KIB + at];
}

static void ring_that_fills(int tick) {
  if (tick == 0) kept[0] = malloc(100 * MIB);
  touch((char*)kept[0] + (size_t)tick % 100 * MIB, MIB);
}

static void fragments(int tick) {
  for (size_t at = 0; tick == 20 && at < 2000; ++at) keep(MAKE(50 * KIB));
  for (size_t at = 0; tick == 40 && at < 2000; ++at) {
    if (at % 50) replace(at, NULL);
  }
  churn();
}

#define FAULT(name) {#name, "fault", name}
#define HEALTHY(name) {#name, "healthy", name}
static const struct {
  const char* name;
  const char* truth;
  void (*step)(int tick);
} kShapes[] = {
    FAULT(lost),
    FAULT(held),
    FAULT(small_blocks),
    FAULT(linked_list),
    FAULT(zeroed),
    FAULT(aligned),
    FAULT(moved_by_realloc),
    FAULT(doubling),
    FAULT(many_sites),
    FAULT(anonymous_maps),
    FAULT(shared_maps),
    FAULT(shared_segments),
    FAULT(private_file_maps),
    FAULT(one_written_file),
    FAULT(reserve_then_commit),
    FAULT(break_moves),
    FAULT(threads_never_joined),
    FAULT(threads_never_end),
    FAULT(lost_by_threads),
    FAULT(tenth_of_each_batch),
    FAULT(rare_and_large),
    FAULT(lost_then_idle),
    FAULT(late_start),
    FAULT(above_a_cache),
    FAULT(under_noise),
    FAULT(error_path),
    FAULT(quickening),
    HEALTHY(idle),
    HEALTHY(churning),
    HEALTHY(quick_load),
    HEALTHY(slow_load_then_idle),
    HEALTHY(slow_load_then_work),
    HEALTHY(full_cache),
    HEALTHY(cache_of_random_sizes),
    HEALTHY(cache_of_random_keys),
    HEALTHY(cache_emptied_when_full),
    HEALTHY(batches),
    HEALTHY(batches_of_random_length),
    HEALTHY(freed_before_the_end),
    HEALTHY(one_peak),
    HEALTHY(one_step),
    HEALTHY(three_loads),
    HEALTHY(largest_request_so_far),
    HEALTHY(joined_threads),
    HEALTHY(thread_pool),
    HEALTHY(maps_and_unmaps),
    HEALTHY(reads_a_mapped_file),
    HEALTHY(ring_that_fills),
    HEALTHY(fragments),
};

// A late tick is not made up for, as a busy service would not.
int main(int words, char** word) {
  for (size_t at = 0; at < sizeof kShapes / sizeof *kShapes; ++at) {
    if (words < 2) printf("%s %s\n", kShapes[at].name, kShapes[at].truth);
    if (words < 2 || strcmp(word[1], kShapes[at].name) != 0) continue;
    for (int tick = 0; tick < kTicks; ++tick) {
      kShapes[at].step(tick);
      passing = NULL;
      nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    return 0;
  }
  return words > 1;
}
