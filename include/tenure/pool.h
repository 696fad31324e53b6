/* The shared host pool as plain calls, for engine hooks. They need no set-up, and follow core.h on threading. C99. */
#ifndef TENURE_POOL_H
#define TENURE_POOL_H

#include "tenure/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A block aligned to 64 bytes, with undefined contents; a distinct one even for zero bytes. It counts against the
 * process scope's host budget. Null when refused, with the out-of-memory report in tenure_last_error(). */
TENURE_API void* tenure_malloc(size_t bytes);

/* Any thread may free a block, and null is ignored. So is a pointer that is not a live block of tenure_malloc: that
 * is said on standard error and in tenure_last_error(). */
TENURE_API void tenure_free(void* block);

/* Gives all cached host memory back to the system now: the pool's, every thread's and malloc's. The pool does so by
 * itself within 3 seconds. */
TENURE_API void tenure_trim(void);

#ifdef __cplusplus
}
#endif

#endif
