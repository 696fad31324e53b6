/* Usage: pool_misuse (none | overflow | after-free) BYTES */
#include <stdlib.h>
#include <string.h>
#include <tenure/pool.h>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const size_t bytes = strtoul(arguments[2], NULL, 10);
  for (int round = 0; round < 2; ++round) {
    volatile char* block = tenure_malloc(bytes);
    void* neighbour = tenure_malloc(bytes);
    block[0] = block[bytes - 1] = 1;
    if (strcmp(arguments[1], "overflow") == 0) block[bytes] = 1;
    tenure_free((void*)block);
    if (strcmp(arguments[1], "after-free") == 0) block[7] = 1;
    tenure_free(neighbour);
    tenure_trim();
  }
  return 0;
}
