/* Views, copies, streams, mirrored and encoded buffers, workspaces, and figures for each memory space. C99.
 *
 * Buffers of every kind come from tenure_allocate, and core.h's conventions hold here too. A `stream` is a handle from
 * this header, or zero for none. Without one, a call returns when its work is done. With one, the work is queued, and
 * its buffers stay alive until it has run. As in CUDA, it is for you to order the work of different streams on a plain
 * buffer. Mirrors and encoded buffers, and those that were allocated on a stream, wait for earlier work themselves. */
#ifndef TENURE_BUFFER_H
#define TENURE_BUFFER_H

#include "tenure/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Kinds of buffer ---- */

/* core.h lists these flags of tenure_buffer_options.
 *
 * TENURE_MIRRORED: a device buffer that gets a second side in host memory, charged to the host's budget, when that is
 * first leased. A lease refreshes a stale side, and one that writes makes the other side stale. Leases on both sides at
 * once are TENURE_BUSY if one of them writes. A refresh copies the whole buffer, and a new mirror has nothing to copy
 * until it is written. TENURE_OVERWRITE refreshes only through a view of a part. With TENURE_PINNED_MIRROR too, the
 * host side is pinned memory, which alone is refreshed without blocking.
 *
 * TENURE_ENCODED: it has a length of its own, at first its whole capacity. Reads, fills and views end at the length;
 * writes may go up to the capacity. tenure never decodes it. */

typedef struct tenure_buffer_info {
  uint32_t size;
  tenure_space space;
  uint32_t flags; /* those three, and the ones that only this struct has */
  uint64_t bytes; /* its length */
  uint64_t capacity;
  uint64_t decoded_bytes; /* these two are what tenure_set_encoding was told */
  uint64_t encoding;
} tenure_buffer_info;
/* Set `info->size` first. It moves no data. TENURE_WRONG_KIND for an object that is no buffer. */
TENURE_API tenure_status tenure_buffer_inspect(tenure_handle buffer, tenure_buffer_info* info);

/* Sets the length of an encoded buffer. `decoded_bytes` and `encoding` are yours to interpret. */
TENURE_API tenure_status tenure_set_encoding(tenure_handle buffer, uint64_t bytes, uint64_t decoded_bytes,
                                             uint64_t encoding);

/* A buffer over a range of `base`, which it retains. It is charged nothing. With an `owner` of zero it joins the scope
 * that `base` is in. The views of a mirror share its state. */
TENURE_API tenure_status tenure_view(tenure_handle owner, tenure_handle base, uint64_t offset, uint64_t bytes,
                                     const char* name, tenure_site site, tenure_handle* view);

/* A buffer over someone else's memory, such as an imported tensor: `options->bytes` of it, in `options->space`. It is
 * like tenure_adopt, but the same address may be wrapped many times, and may be null if there are no bytes. */
TENURE_API tenure_status tenure_wrap(tenure_handle owner, void* address, tenure_destructor destructor,
                                     const tenure_adopt_options* options, tenure_handle* buffer);

/* ---- Streams ---- */

/* How many CUDA devices there are: zero without a driver. */
TENURE_API tenure_status tenure_device_count(uint32_t* count);

/* A stream is an object, and the address of a lease on it is its CUstream. Closing it lets queued work finish. */
TENURE_API tenure_status tenure_stream_create(tenure_handle owner, tenure_space device, tenure_site site,
                                              tenure_handle* stream);
/* Names a CUstream or cudaStream_t of the device's primary context; null is the default stream. It stays yours, and
 * must exist while this handle, a lease that names it, or a buffer or workspace that was made on it does. Another
 * context's stream and the per-thread default stream are refused, and so is any use of a stream that is being captured
 * into a graph. */
TENURE_API tenure_status tenure_stream_wrap(tenure_handle owner, tenure_space device, void* cuda_stream,
                                            tenure_site site, tenure_handle* stream);
/* Waits for the stream's work, and ends the leases that waited for it. It may run destructors. */
TENURE_API tenure_status tenure_stream_synchronize(tenure_handle stream);
/* Work that `stream` gets from now on starts after the work that `earlier` has now. It does not block. */
TENURE_API tenure_status tenure_stream_wait(tenure_handle stream, tenure_handle earlier);

/* ---- Leases ---- */

enum {
  TENURE_OWN_SIDE = 0, /* the object's own space; for a mirror, as with tenure_lease_acquire, the device */
  TENURE_HOST_SIDE = 1,
  TENURE_DEVICE_SIDE = 2
};
/* The lease begins after the queued fills, copies and released leases on the same bytes, even of a plain buffer: in
 * its stream's order or, without a stream, by waiting. For handing memory to a library that knows none of that work. */
enum { TENURE_AFTER_QUEUED_WORK = 1 };

typedef struct tenure_lease_options {
  uint32_t size;
  tenure_site site;
  uint32_t access;
  uint32_t side; /* TENURE_INVALID_ARGUMENT if the object has no such side */
  /* Use the address only in this stream's order. The lease then ends when the work that was queued before its release
   * has ended, so release it as soon as you have queued yours. */
  tenure_handle stream;
  uint64_t flags;
} tenure_lease_options;
/* tenure_lease_acquire with options, which may be null. Release it with tenure_lease_release. */
TENURE_API tenure_status tenure_lease_with(tenure_handle object, const tenure_lease_options* options,
                                           tenure_lease* lease);

/* ---- Filling and copying ---- */

/* These work in any space and between any two, and take their own leases. A range that does not fit is
 * TENURE_OUT_OF_RANGE, and nothing is written. On a mirror they use a side that is current, so they never refresh one.
 * A stream must belong to a device that takes part; if none does, the call waits for the stream and works at once. */

/* Sets every byte. To fill a range, fill a view. */
TENURE_API tenure_status tenure_fill(tenure_handle buffer, uint8_t value, tenure_handle stream);
/* Copies the length of `source` to the start of `target`. An encoded target takes that length, and the source's
 * `decoded_bytes` and `encoding`, which are zero for a plain one. The rest of the target stays as it was. */
TENURE_API tenure_status tenure_copy(tenure_handle target, tenure_handle source, tenure_handle stream);
/* Changes no length. The ranges may overlap in host memory, but not on a device. */
TENURE_API tenure_status tenure_copy_range(tenure_handle target, uint64_t target_offset, tenure_handle source,
                                           uint64_t source_offset, uint64_t bytes, tenure_handle stream);
/* From and to host memory of your own. */
TENURE_API tenure_status tenure_write(tenure_handle buffer, uint64_t offset, const void* data, uint64_t bytes);
TENURE_API tenure_status tenure_read(tenure_handle buffer, uint64_t offset, void* data, uint64_t bytes);

/* ---- Workspaces ---- */

/* What a workspace does with a buffer that its block has no room for. Closing a buffer makes no room within a cycle.
 * A block that grew shrinks again, down to its first size, after 32 cycles in a row that need under half of it. If a
 * larger block is refused, the first two go on from the pool, and ask again every 1,024 cycles. */
enum {
  TENURE_GROW = 0,  /* takes it from the pool, and has a large enough block from the next cycle on */
  TENURE_SPILL = 1, /* takes it from the pool */
  TENURE_FAIL = 2   /* TENURE_OUT_OF_MEMORY */
};
typedef struct tenure_workspace_options {
  uint32_t size;
  tenure_site site;
  const char* name;
  tenure_space space;
  uint32_t overflow;
  uint64_t bytes; /* the block's first size, and its least */
  /* It grows in this many first cycles, whatever `overflow` says. At least 1 without `bytes`. */
  uint32_t learning_cycles;
  tenure_handle stream; /* a new cycle may reuse the block while this stream's work on it is still queued */
} tenure_workspace_options;

/* A scope for loops. The plain buffers that are allocated in it, in its space, are cut from one block, and the block
 * is what budgets are charged. Anything else in it is as in any scope. `options` may be null. */
TENURE_API tenure_status tenure_workspace_create(tenure_handle owner, const tenure_workspace_options* options,
                                                 tenure_handle* workspace);
/* Ends a cycle: closes all that the workspace owns, so those handles are TENURE_CLOSED from now on. TENURE_RELEASED;
 * or TENURE_HELD if a buffer of the block lives on, held or moved to another scope. It then keeps that whole block,
 * while the next cycle gets another. */
TENURE_API tenure_status tenure_workspace_reset(tenure_handle workspace);

typedef struct tenure_workspace_info {
  uint32_t size;
  tenure_space space;
  uint64_t cycles;         /* that have ended */
  uint64_t capacity_bytes; /* the size of this cycle's block */
  uint64_t used_bytes;     /* of the block in this cycle, with padding */
  uint64_t spilled_bytes;  /* in this cycle */
  uint64_t peak_bytes;     /* the block that the largest cycle would have needed */
} tenure_workspace_info;
/* Set `info->size` first. */
TENURE_API tenure_status tenure_workspace_inspect(tenure_handle workspace, tenure_workspace_info* info);

/* ---- Management ---- */

/* Gives a buffer's memory back to the pool and refunds it, but keeps the handle: until tenure_restore, using its bytes
 * is TENURE_COLLECTED. It skips what has no memory of its own: views, wrapped memory and a workspace's buffers.
 * TENURE_BUSY while the buffer is leased, retained or has a view. `freed_bytes` may be null. */
TENURE_API tenure_status tenure_collect(tenure_handle buffer, uint64_t* freed_bytes);
/* Gives a collected buffer memory again, with undefined contents. It leaves any other buffer alone. */
TENURE_API tenure_status tenure_restore(tenure_handle buffer);

#define TENURE_ALL_SPACES ((tenure_space)0xffffffff)
/* Gives a space's cached memory back to the system or driver, but for blocks that queued work still uses.
 * `released_bytes` may be null. */
TENURE_API tenure_status tenure_purge(tenure_space space, uint64_t* released_bytes);

/* Waits for the device's work that tenure knows of, purges, and drops tenure's own hold on its primary context; other
 * libraries keep theirs. The next use takes it again. TENURE_BUSY while a buffer or stream needs the context. */
TENURE_API tenure_status tenure_release_context(tenure_space device);
/* Memory that is taken or given back on a stream during its capture into a graph is kept, as is a lease that is
 * released then, since the graph may run again. Call this once every such graph is destroyed, and while nothing is
 * being captured. It waits for all work on the devices that tenure uses, and may run destructors. */
TENURE_API tenure_status tenure_release_graph_memory(void);

/* The first three add up to what tenure's pool has from the system or driver. Sizes are rounded as in the pool. */
typedef struct tenure_space_figures {
  uint32_t size;
  uint64_t general_bytes;
  uint64_t workspace_bytes; /* workspaces' blocks */
  uint64_t cached_bytes;    /* free in the pool */
  uint64_t peak_bytes;      /* of their sum */
} tenure_space_figures;
/* Set `figures->size` first. It takes no context. TENURE_UNAVAILABLE if there is no such space here. */
TENURE_API tenure_status tenure_space_inspect(tenure_space space, tenure_space_figures* figures);

enum { TENURE_TO_DEVICE = 0, TENURE_TO_HOST = 1, TENURE_WITHIN_DEVICE = 2, TENURE_FROM_PEER = 3, TENURE_TO_PEER = 4 };
/* tenure's own copies since the process began, with the refreshes of mirrors. */
typedef struct tenure_traffic {
  uint32_t size;
  uint64_t copies; /* these two count a copy when it is queued */
  uint64_t bytes;
  uint64_t nanoseconds;      /* that the finished copies took, by the device's clock */
  uint64_t bytes_per_second; /* of the finished copies; zero until one has taken a measurable time */
} tenure_traffic;
/* Set `traffic->size` first. */
TENURE_API tenure_status tenure_device_traffic(tenure_space device, uint32_t direction, tenure_traffic* traffic);

#ifdef __cplusplus
}
#endif

#endif
