/* Usage: awkward SCENARIO [ARGUMENT...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <grp.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kMiB = 1 << 20, kNobody = 65534 };

static void* volatile last;

static void require(int holds) {
  if (!holds) exit(1);
}

static void leak_slowly(void) {
  for (int round = 0; round < 80; ++round) {
    last = memset(malloc(kMiB), 1, kMiB); /* leak */
    usleep(40000);
  }
}

static void worker_drops_root(char** jail) {
  if (fork() != 0) {
    wait(NULL);
    return;
  }
  require(!*jail || chroot(*jail) == 0);
  require(setgroups(0, NULL) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
  leak_slowly();
}

static void churn(void) {
  for (int round = 0; round < 20; ++round) last = malloc(kMiB), free(last);
}

typedef void Caller(void (*callee)(void));
Caller with_wild_frame, with_huge_frame, with_no_frame, with_unknown_rule;

static void wrong_tables(char** unused) {
  (void)unused;
  with_wild_frame(churn);
  with_huge_frame(churn);
  with_no_frame(churn);
  with_unknown_rule(churn);
}

static void wrapped_calls(char** unused) {
  (void)unused;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* context = NULL;
  unsigned long long block = 0;
  require(((int (*)(unsigned))dlsym(driver, "cuInit"))(0) == 0);
  require(((int (*)(void**, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0) == 0);
  require(((int (*)(void*))dlsym(driver, "cuCtxSetCurrent"))(context) == 0);
  int (*allocate)(unsigned long long*, size_t) = (__typeof__(allocate))dlsym(driver, "cuMemAlloc_v2");
  printf("small %d\n", allocate(&block, kMiB));
  printf("large %d\n", allocate(&block, (size_t)2 * kMiB));
  const size_t telling = (size_t)7 * 4096;
  last = mremap(mmap(NULL, telling, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), telling, kMiB, MREMAP_MAYMOVE);
  unshare(0);
  setns(-1, 0);
  usleep(400000);
}

static void count_address_space(char** unused) {
  (void)unused;
  usleep(300000);
  int megabytes = 0;
  while (mmap(NULL, kMiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) ++megabytes;
  printf("%d\n", megabytes);
}

/* Half of the small blocks are freed, in no order. Prints the bytes that are still in use. */
static void fragment(char** unused) {
  (void)unused;
  enum { kBlocks = 1 << 20, kBytes = 136, kWithHeader = 144 };
  void** blocks = (void**)malloc(kBlocks * sizeof *blocks);
  for (long at = 0; at < kBlocks; ++at) blocks[at] = memset(malloc(kBytes), 1, kBytes);
  for (long at = 0; at < kBlocks / 2; ++at) free(blocks[at * 7919 % (kBlocks / 2) * 2]);
  sleep(4);
  printf("%zu\n", kBlocks * sizeof *blocks + (size_t)kBlocks / 2 * kWithHeader);
  last = (void*)blocks;
}

static double seconds_on(clockid_t clock) {
  struct timespec time;
  require(clock_gettime(clock, &time) == 0);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_in_other_threads(void) {
  return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

/* Only a walk of the heap keeps the agent's thread busy for long. The blocks at its start are freed once one is past.
 */
static void free_behind_a_walk(char** unused) {
  (void)unused;
  enum { kLarge = 600, kLargeBytes = 100 << 10, kSmall = 3 << 20, kBytes = 136, kWithHeader = 144 };
  static void* large[kLarge];
  for (int at = 0; at < kLarge; ++at) large[at] = memset(malloc(kLargeBytes), 1, kLargeBytes);
  for (long at = 0; at < kSmall; ++at) last = memset(malloc(kBytes), 1, kBytes);
  usleep(500000);
  const double before = seconds_in_other_threads();
  for (int waits = 0; waits < 2000 && seconds_in_other_threads() - before < 0.025; ++waits) usleep(1000);
  for (int at = 0; at < kLarge; ++at) free(large[at]);
  sleep(5);
  printf("%zu\n", (size_t)kSmall * kWithHeader);
}

/* The second library takes the addresses of the first, and is called from the same place. */
static void swap_plugins(char** paths) {
  void* earlier = NULL;
  for (volatile int turn = 0; turn < 2; ++turn) {
    void* plugin = dlopen(paths[turn], RTLD_NOW);
    void* (*make)(void) = (__typeof__(make))dlsym(plugin, turn ? "second_maker" : "first_maker");
    if (turn) printf("%s\n", earlier == (void*)make ? "same address" : "another address");
    for (int round = 0; round < 10 + turn * 70; ++round) {
      last = make();
      turn ? (void)usleep(40000) : free(last);
    }
    earlier = (void*)make;
    if (!turn) dlclose(plugin);
  }
}

static void* close_forever(void* unused) {
  for (;;) dlclose(dlopen(NULL, RTLD_NOW));
  return unused;
}

/* Watching dlclose means walking the loader's list, whose lock no child may inherit. */
static void fork_amid_closing(char** unused) {
  (void)unused;
  pthread_t thread;
  require(pthread_create(&thread, NULL, close_forever, NULL) == 0);
  for (int round = 0; round < 1500; ++round) {
    if (fork() == 0) {
      alarm(10);
      _exit(dlopen("libresolv.so.2", RTLD_NOW) == NULL);
    }
    int status = 0;
    require(wait(&status) > 0 && status == 0);
  }
}

static void ordinary_work(char** unused) {
  (void)unused;
  void (*main_begins)(void) = (__typeof__(main_begins))dlsym(RTLD_DEFAULT, "main_begins");
  if (main_begins) main_begins();
  churn();
  last = memset(malloc((size_t)8 * kMiB), 1, (size_t)8 * kMiB);
  void* pages = mmap(NULL, (size_t)8 * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED && munmap(pages, kMiB) == 0);
  require(dlclose(dlopen("libresolv.so.2", RTLD_NOW)) == 0 && !dlsym(RTLD_DEFAULT, "llama_free"));
  if (fork() == 0) churn(), _exit(7);
  int status = 0;
  require(wait(&status) > 0 && WEXITSTATUS(status) == 7 && setgid(getgid()) == 0);
}

int main(int count, char** arguments) {
#define SCENARIO(name) \
  {                    \
    #name, name        \
  }
  static const struct {
    const char* name;
    void (*run)(char**);
  } scenarios[] = {SCENARIO(worker_drops_root),   SCENARIO(wrong_tables),  SCENARIO(wrapped_calls),
                   SCENARIO(count_address_space), SCENARIO(fragment),      SCENARIO(swap_plugins),
                   SCENARIO(fork_amid_closing),   SCENARIO(ordinary_work), SCENARIO(free_behind_a_walk)};
  for (size_t at = 0; count > 1 && at < sizeof scenarios / sizeof *scenarios; ++at) {
    if (strcmp(arguments[1], scenarios[at].name) != 0) continue;
    scenarios[at].run(arguments + 2);
    puts("done");
    return 0;
  }
  return 2;
}
