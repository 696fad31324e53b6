/* A library that allocates for its caller, in the ways that libraries do. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void* touched(void* block, size_t bytes) { return memset(block, 1, bytes); }

void* blocks_make(size_t bytes) { return touched(malloc(bytes), bytes); }

void* blocks_reserve(size_t bytes) { return malloc(bytes); }

void* blocks_copy(const char* text) { return strdup(text); }

void* blocks_map(size_t bytes) {
  return touched(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

void blocks_churn(size_t bytes) { free(malloc(bytes)); }

void blocks_churn_mapping(size_t bytes) {
  munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

void blocks_churn_locked(size_t bytes) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  blocks_churn(bytes);
  pthread_mutex_unlock(&mutex);
}

void blocks_call_back(void (*callback)(void), size_t bytes) {
  blocks_churn(bytes);
  callback();
  blocks_churn(bytes);
}

static void on_signal(int number) { blocks_churn((size_t)number << 20); }

void blocks_churn_in_handler(void) {
  sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL);
  raise(SIGUSR2);
}

static void* work(void* callback) {
  blocks_call_back((void (*)(void))callback, 8 << 20);
  return NULL;
}

void blocks_call_back_on_new_thread(void* callback) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, callback) == 0) pthread_join(thread, NULL);
}
