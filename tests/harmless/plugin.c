/* Built twice, with the same layout and another name for its function. */
#include <stdlib.h>
#include <string.h>

enum { kBytes = 1 << 20 };

void* MAKER(void) { return memset(malloc(kBytes), 1, kBytes); }
