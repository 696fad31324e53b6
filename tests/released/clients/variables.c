/* A program on which each released environment variable of the library has an effect. Never edit it. */
#define _DEFAULT_SOURCE
#include <tenure/tenure.h>
#include <unistd.h>

int main(void) {
  /* It names no site, so only TENURE_STACKS gives its finding more than the caller. */
  tenure_handle buffer = 0;
  tenure_lease lease = {.size = sizeof lease};
  tenure_allocate(tenure_process_scope(), 4096, NULL, &buffer);
  tenure_lease_acquire(buffer, TENURE_READ, 0, &lease);
  tenure_close(buffer);

  /* For TENURE_CHECK. The neighbour keeps the page. */
  volatile char* block = tenure_malloc(100);
  void* neighbour = tenure_malloc(100);
  tenure_free((void*)block);
  block[7] = 1;
  tenure_free(neighbour);
  tenure_trim();

  usleep(300000); /* for TENURE_INTERVAL */
  tenure_snapshot();
  return 0;
}
