/* Usage: malloc_loop PAIRS BITS LIVE_MIB. Replaces random blocks of 16 B to 1 KiB in a working set of 2^BITS.
 */
#include <stdint.h>
#include <stdlib.h>

enum { kWorkingSet = 1 << 16, kBallastBlock = 64 << 10 };

static void* blocks[kWorkingSet];
static void* volatile ballast;

int main(int count, char** arguments) {
  if (count < 4) return 2;
  for (long left = strtol(arguments[3], NULL, 10) * (1 << 20) / kBallastBlock; left > 0; --left)
    ballast = malloc(kBallastBlock);
  const long shift = 64 - strtol(arguments[2], NULL, 10);
  uint64_t state = 1;
  for (long left = strtol(arguments[1], NULL, 10); left > 0; --left) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    void** block = &blocks[state >> shift];
    free(*block);
    *block = malloc(16 + (state >> 20) % 1008);
  }
  return 0;
}
