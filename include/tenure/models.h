/* More models than fit: loads them on demand, and unloads idle ones to stay under a budget. It follows core.h's
 * conventions. C99. docs/models.md is the guide.
 *
 * Every callback runs on a thread of tenure's, outside every lock. None of them may lease or unload a model. */
#ifndef TENURE_MODELS_H
#define TENURE_MODELS_H

#include "tenure/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Plain numbers, which only the calls of this header know. Never zero, and never issued twice. */
typedef uint64_t tenure_models;
typedef uint64_t tenure_model_lease;

/* What a loader fills in. */
typedef struct tenure_load {
  uint32_t size;
  uint32_t reserved;
  void* object;
  uint64_t managed_bytes; /* taken from a garbage-collected heap, which need not give them back to the system */
  char error[1024];       /* why it failed */
} tenure_load;
/* Returns zero, or a code of its own for a failure. */
typedef int (*tenure_loader)(void* context, tenure_load* load);

/* For languages in which an object outlives its unloader while something refers to it. Each unload is followed by one
 * or more of the first three questions, and last by TENURE_CHECK_END. */
enum {
  TENURE_CHECK_LOOK = 0,
  TENURE_CHECK_COLLECT = 1, /* collect garbage first */
  TENURE_CHECK_NAME = 2,    /* do that, and write what holds it into `holder` */
  TENURE_CHECK_END = 3
};
enum {
  TENURE_MODEL_GONE = 0,
  TENURE_MODEL_ALIVE = 1, /* its memory goes only when it does */
  TENURE_MODEL_CLOSED = 2 /* alive, but it was told to free its memory */
};
typedef uint32_t (*tenure_model_check)(void* object, void* context, uint32_t question, char* holder, size_t size);

enum {
  TENURE_MODEL_PINNED = 1,  /* once loaded, it is not evicted */
  TENURE_MODEL_REPLACES = 2 /* a new version: later leases get it, and the old one goes when its last lease ends */
};
typedef struct tenure_model {
  uint32_t size;
  tenure_site site;
  tenure_loader load;
  tenure_destructor unload; /* may be null, like all that follows */
  void* context;
  const char* guess; /* of its size, written like a budget: "90M", or "host=200M,cuda:0=4G" */
  const char* file;  /* without a guess: the planner's figure for a GGUF file, or the size of another file or folder */
  uint32_t flags;
  uint32_t idle_ms; /* it is unloaded after this long without a lease; zero for never */
  tenure_model_check check;
  void (*forget)(void* context); /* the last call with `context`, once the model is replaced or the set closed */
} tenure_model;

/* `budget` is a size, as in "2G"; a share of the container's limit, or else of the machine's memory, as in "60%"; or
 * one of those for each of the host and up to 16 devices, as in "host=50%,cuda:0=90%". `name` may be null. */
TENURE_API tenure_status tenure_models_create(const char* name, const char* budget, tenure_models* models);

/* It loads nothing. After a failure, no callback is ever called. */
TENURE_API tenure_status tenure_models_add(tenure_models models, const char* name, const tenure_model* model);
TENURE_API tenure_status tenure_models_pin(tenure_models models, const char* name, int pinned);

/* Gives the model, which stays loaded until the lease is released. It waits up to `timeout_ms` for room and for the
 * load. Then it fails with TENURE_OVER_BUDGET, and a report of what is in the way, or with TENURE_TIMED_OUT; a load
 * that has begun goes on. TENURE_LOAD_FAILED has the loader's message. */
TENURE_API tenure_status tenure_models_lease(tenure_models models, const char* name, uint32_t timeout_ms,
                                             tenure_site site, tenure_model_lease* lease, void** object);

/* The same without waiting, and for 1 to 64 models: it takes all of them at once or none, so it cannot deadlock.
 * TENURE_OK fills `objects`. After TENURE_PENDING, `notify` is called once, unless it is null: when the lease is
 * granted, fails or is released. It must be quick. */
TENURE_API tenure_status tenure_models_request(tenure_models models, const char* const* names, size_t count,
                                               uint32_t timeout_ms, tenure_site site, void (*notify)(void* context),
                                               void* context, tenure_model_lease* lease, void** objects);
/* Waits up to `wait_ms` for a pending lease. TENURE_OK fills `objects`, and a failure ends the lease. */
TENURE_API tenure_status tenure_models_await(tenure_model_lease lease, uint32_t wait_ms, void** objects);
/* Ends a lease, pending or granted. TENURE_ALREADY_CLOSED the second time. */
TENURE_API tenure_status tenure_models_release(tenure_model_lease lease);

/* Unloads it now, even if it is pinned; a later lease loads it again. TENURE_STILL_HELD, with the cause, if after
 * `timeout_ms` it is still leased, its object is still alive, or its memory has not come back. */
TENURE_API tenure_status tenure_models_unload(tenure_models models, const char* name, uint32_t timeout_ms);

/* The subject is the set, with an entry for each further space. A member follows for each loaded model and space, and
 * for each unload that failed; then the leases. The report is yours to free. */
TENURE_API tenure_status tenure_models_why(tenure_models models, tenure_report** report);

typedef struct tenure_model_stats {
  uint32_t size;
  uint32_t loaded;           /* copies in memory */
  uint64_t live_bytes;       /* what counts against the budget now */
  uint64_t unreturned_bytes; /* the part of that which failed unloads have left */
  uint64_t size_bytes;       /* as learned so far; for the set, the sum */
  uint64_t peak_bytes;       /* of a load; for the set, the largest */
  uint64_t budget_bytes;
  uint64_t hits; /* leases that did not wait */
  uint64_t waits;
  uint64_t loads;
  uint64_t evictions;
  uint64_t failures; /* of loads, of unloads and of leases */
  uint64_t load_nanoseconds;
  uint64_t wait_nanoseconds;
} tenure_model_stats;
/* Of one model, or of all if `name` is null. Set `stats->size` first. */
TENURE_API tenure_status tenure_models_stats(tenure_models models, const char* name, tenure_space space,
                                             tenure_model_stats* stats);

/* Fails the pending leases, and waits while the idle models are unloaded. TENURE_HELD if a model is still leased, or
 * its loader makes no progress: it is unloaded when that ends. */
TENURE_API tenure_status tenure_models_close(tenure_models models);

/* For a binding's `check`: walks the runtime's heap, and writes what holds one object, as in "held by CACHE -> [*]".
 * `object` is a PyObject* that the caller has a reference to, a JNI weak global reference with its JavaVM* as
 * `runtime`, or a weak GCHandle. The program pauses, and the caller must hold no lock of the runtime. */
TENURE_API tenure_status tenure_name_holder(uint32_t language, void* runtime, const void* object, char* holder,
                                            size_t size);

#ifdef __cplusplus
}
#endif

#endif
