/* Plans: where each buffer of a computation goes, and how much every memory space needs. C99.
 *
 * Add slots; then add buffers or the nodes of a graph, not both; solve; and reserve the plan in an arena. Only that
 * last step allocates. Slots, and buffers or nodes, are numbered from zero as they are added.
 *
 * The conventions of core.h hold, except that one thread at a time may use a plan. */
#ifndef TENURE_PLAN_H
#define TENURE_PLAN_H

#include "tenure/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenure_plan tenure_plan;

/* The plan is yours to free. Freeing it leaves its arena alone. Null is fine. */
TENURE_API tenure_status tenure_plan_create(tenure_plan** plan);
TENURE_API void tenure_plan_free(tenure_plan* plan);

/* ---- Describing. Each of these calls makes the plan unsolved; `index` may be null. ---- */

/* Returns null if there is no room, and may then be asked again. What it returns is the address of the chunk's leases;
 * tenure does not read it. */
typedef void* (*tenure_chunk_allocator)(uint64_t bytes, void* context);

/* Something that memory is wanted for, such as an engine's backend. Slots of one buffer type (the same space, allocator
 * and context) share one allocation, and the first of them sets its limits. A plan has at most 4,096. */
typedef struct tenure_plan_slot {
  uint32_t size;
  tenure_space space;
  uint64_t capacity_bytes;  /* the search stops once it is met; zero for none */
  uint64_t max_chunk_bytes; /* the most that one allocation may have; zero for any */
  /* All null for tenure's own memory. `context` must live as long as the arena's chunks. */
  tenure_chunk_allocator allocate;
  tenure_destructor destroy;
  void* context;
} tenure_plan_slot;
TENURE_API tenure_status tenure_plan_add_slot(tenure_plan* plan, const tenure_plan_slot* slot, uint32_t* index);

/* A plan has at most 2,000,000 buffers or nodes, of 2^60 bytes together. */
typedef struct tenure_plan_buffer {
  uint32_t size;
  uint32_t slot;
  const char* name; /* for messages */
  uint64_t bytes;
  uint64_t alignment; /* a power of two up to 2 MiB; zero for 64 */
  int64_t lower;      /* it lives in [lower, upper) */
  int64_t upper;
} tenure_plan_buffer;
TENURE_API tenure_status tenure_plan_add_buffer(tenure_plan* plan, const tenure_plan_buffer* buffer, uint32_t* index);

enum {
  TENURE_NODE_INPUT = 1,  /* written before the first node runs; it may be overwritten after its last reader */
  TENURE_NODE_OUTPUT = 2, /* read after the last node ran; any other node ends with its last reader */
  TENURE_NODE_VIEW = 4    /* its bytes are those of `view_of`, from `view_offset` on */
};
/* A tensor, and the operation that computes it. Nodes run in the order of adding, and name only earlier ones. An
 * operation that must write into a source is a view of it. */
typedef struct tenure_plan_node {
  uint32_t size;
  uint32_t slot;
  const char* name;
  uint64_t bytes;
  uint64_t alignment;
  const uint32_t* sources;
  uint32_t source_count;
  uint32_t in_place; /* bit N: the result may overwrite sources[N], if nothing else needs that */
  uint32_t flags;
  uint32_t view_of;
  uint64_t view_offset;
} tenure_plan_node;
TENURE_API tenure_status tenure_plan_add_node(tenure_plan* plan, const tenure_plan_node* node, uint32_t* index);

/* ---- Solving ---- */

enum { TENURE_PLAN_NO_SEARCH = 1 /* the heuristic alone, which starts no thread and is repeatable */ };
typedef struct tenure_plan_options {
  uint32_t size;
  uint32_t flags;
  uint32_t time_limit_ms; /* zero for one second */
  uint32_t threads;       /* the caller's included; zero for one on each core */
} tenure_plan_options;
/* Places everything in every slot. A capacity that is not met is no failure: see `fit`. `options` may be null. */
TENURE_API tenure_status tenure_plan_solve(tenure_plan* plan, const tenure_plan_options* options);

enum { TENURE_FITS = 0, TENURE_PROVEN_NOT_TO_FIT = 1, TENURE_NOT_FOUND_IN_TIME = 2 };
/* A slot that shares an earlier one's allocation has its `fit`, `optimal` and `status`, but no bytes or chunks, so
 * that a sum over slots counts each allocation once. */
typedef struct tenure_plan_need {
  uint32_t size;
  tenure_space space;
  uint32_t first_slot; /* of its buffer type */
  uint32_t fit;
  uint32_t optimal; /* nonzero if it is proven that no plan needs less */
  uint32_t chunk_count;
  uint64_t required_bytes; /* which is also what tenure_plan_reserve attempts */
  uint64_t lower_bound_bytes;
  /* From the latest tenure_plan_reserve since the plan was solved, whether it failed or not: */
  uint32_t attempted;
  tenure_status status;   /* of this slot alone */
  uint64_t reused_bytes;  /* of `required_bytes`, those in chunks that the arena had already */
  uint64_t refused_bytes; /* and those in chunks that were refused */
} tenure_plan_need;
/* Set `need->size` first. */
TENURE_API tenure_status tenure_plan_get_need(const tenure_plan* plan, uint32_t slot, tenure_plan_need* need);

typedef struct tenure_plan_place {
  uint32_t size;
  uint32_t first_slot;
  uint32_t chunk;
  uint64_t offset; /* in the chunk */
  /* Lease it for the chunk's address. Zero unless the latest tenure_plan_reserve succeeded and the chunk has bytes. */
  tenure_handle buffer;
} tenure_plan_place;
/* Of a buffer or a node. Set `place->size` first. */
TENURE_API tenure_status tenure_plan_get_place(const tenure_plan* plan, uint32_t index, tenure_plan_place* place);

/* ---- Reserving ---- */

/* An object that owns the chunks of the plans reserved in it. It starts empty, and only grows until you close it. */
TENURE_API tenure_status tenure_arena_create(tenure_handle owner, const char* name, tenure_site site,
                                             tenure_handle* arena);

/* Gives the arena the chunks that a solved plan needs, whatever its capacities say. It keeps those that are large
 * enough, and closes one that is too small only after every allocation has succeeded.
 *
 * It tries every chunk of every slot even after a refusal. If there was one, the arena is as it was, the status is that
 * of the first, and both tenure_plan_get_need and tenure_last_error tell of every slot. TENURE_BUSY while another call
 * reserves in this arena. It may run pressure callbacks and queued destructors. */
TENURE_API tenure_status tenure_plan_reserve(tenure_plan* plan, tenure_handle arena, tenure_site site);

#ifdef __cplusplus
}
#endif

#endif
