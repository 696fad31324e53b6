// A list that grows at its head without a rest, even while the program ends.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kNodeBytes = 4096, kMostNodes = 100000 };

static void* volatile head;

static void* push_nodes(void* unused) {
  for (int count = 0; count < kMostNodes; ++count) {
    void** node = malloc(kNodeBytes);  // node
    if (!node) abort();
    memset((void*)node, 1, kNodeBytes);
    *node = head;
    head = (void*)node;
    nanosleep(&(struct timespec){.tv_nsec = 150000}, NULL);
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, push_nodes, NULL) != 0) abort();
  nanosleep(&(struct timespec){.tv_sec = 6}, NULL);
  return 0;
}
