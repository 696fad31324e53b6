/* Scopes, handles, holds and budgets. C99.
 *
 * Owners decide when an object is closed. Holds (retains and leases) decide when it is destroyed.
 *
 * Unless a call says otherwise:
 * - Threading: it may be made from any thread at any time, also from a destructor or a callback, but not from a
 *   signal handler. It waits for no other user of an object.
 * - Ownership: strings and structs that you pass are read during the call and not kept.
 * - Failure: it returns a negative status, changes nothing, zeroes a handle that it would have returned, and leaves
 *   the detail in tenure_last_error(). Any 64-bit number is safe to pass as a handle.
 * - Structs start with their own `size`, so that they can grow. Zero is the default of every other field, and what a
 *   call writes into one that this library does not know. */
#ifndef TENURE_CORE_H
#define TENURE_CORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENURE_API __attribute__((visibility("default")))

/* Grows by one with each release that adds to the ABI. Nothing is ever removed. */
#define TENURE_ABI_LEVEL 2
TENURE_API uint32_t tenure_abi_level(void);
/* Such as "0.1.0". The string is static. */
TENURE_API const char* tenure_version(void);

/* ---- Statuses ---- */

typedef int32_t tenure_status;
enum {
  TENURE_OK = 0,
  /* What tenure_close found. None of them is a failure. */
  TENURE_RELEASED = 0,
  TENURE_HELD = 1,
  TENURE_ALREADY_CLOSED = 2,
  TENURE_PENDING = 3, /* see tenure_models_request */

  TENURE_INVALID_ARGUMENT = -1,
  TENURE_INVALID_HANDLE = -2, /* null, or never issued */
  TENURE_WRONG_KIND = -3,
  TENURE_CLOSED = -4, /* closed or destroyed */
  TENURE_SEALED = -5,
  TENURE_OVER_BUDGET = -6,   /* a scope refused; there is a report */
  TENURE_OUT_OF_MEMORY = -7, /* the system refused; there is a report, if one could be made */
  TENURE_WOULD_CYCLE = -8,
  TENURE_ALREADY_ADOPTED = -9,
  TENURE_STILL_HELD = -10,        /* tenure_unload ran out of time; the report is that of tenure_why */
  TENURE_DESTRUCTOR_FAILED = -11, /* the call itself took full effect, and the other destructors ran */
  TENURE_IN_DESTRUCTOR = -12,
  TENURE_BUSY = -13,
  TENURE_FORKED = -14,      /* device or pinned memory of the parent process */
  TENURE_UNAVAILABLE = -15, /* no such memory space here, or no recording */
  TENURE_INTERNAL = -16,
  TENURE_OUT_OF_RANGE = -17,
  TENURE_COLLECTED = -18,   /* see tenure_collect */
  TENURE_DEVICE_LOST = -19, /* for the rest of the process; closing still works */
  TENURE_DRIVER_ERROR = -20,
  TENURE_TIMED_OUT = -21,
  TENURE_LOAD_FAILED = -22
};
/* Such as "OVER_BUDGET". The string is static. */
TENURE_API const char* tenure_status_name(tenure_status status);

/* ---- Handles, spaces and sites ---- */

/* A scope, an object or a lease. Never zero, and never issued twice. A plain number: copying it holds nothing. */
typedef uint64_t tenure_handle;

typedef uint32_t tenure_space;
enum { TENURE_HOST = 0, TENURE_PINNED = 1, TENURE_MAX_DEVICES = 64 };
#define TENURE_CUDA(device) ((tenure_space)(2 + (device)))
/* "host", "pinned" or "cuda:N". The string is static; null if there is no such space. */
TENURE_API const char* tenure_space_name(tenure_space space);
TENURE_API tenure_status tenure_space_parse(const char* name, tenure_space* space);

/* Reads "4096", "64K", "1.5 GiB" or "8gb". */
TENURE_API tenure_status tenure_size_parse(const char* text, uint64_t* bytes);

/* Where something was made. Valid until the process ends. Zero stands for the address of the calling code, which
 * `tenure report` turns into a line. */
typedef uint32_t tenure_site;
/* Records no site at all, for a binding whose own code would be the caller. */
#define TENURE_NO_SITE ((tenure_site)0xffffffff)

enum { TENURE_NATIVE = 0, TENURE_JAVA = 1, TENURE_CSHARP = 2, TENURE_PYTHON = 3 };
typedef struct tenure_frame {
  uint32_t size;
  uint32_t language;
  const char* function;
  const char* file;
  uint32_t line;
  uint32_t reserved; /* zero */
} tenure_frame;
/* For bindings: register a place once, innermost frame first, and keep the number. Equal frames give equal numbers.
 * Once 6 MiB of sites are stored, new ones are TENURE_NO_SITE. */
TENURE_API tenure_status tenure_site_register(const tenure_frame* frames, size_t count, tenure_site* site);

/* The site of this line. The strings must be literals: their addresses are the key of a lock-free cache. */
#define TENURE_HERE tenure_site_at(__func__, __FILE__, __LINE__)
TENURE_API tenure_site tenure_site_at(const char* function, const char* file, uint32_t line);

/* While on, a site of zero stands for the whole native stack, which takes microseconds and a shared lock. It is off
 * unless TENURE_STACKS=1 is in the environment. */
TENURE_API void tenure_capture_stacks(int enabled);

/* ---- Reports and errors ---- */

/* An answer, as text and as entries. It is a copy, and holds nothing alive. */
typedef struct tenure_report tenure_report;

enum { TENURE_EXACT = 0, TENURE_DECLARED = 1, TENURE_SAMPLED = 2 };
enum { TENURE_KIND_SCOPE = 1, TENURE_KIND_OBJECT = 2, TENURE_KIND_LEASE = 3 };
enum {
  TENURE_STATE_OPEN = 0,
  TENURE_STATE_HELD = 1,       /* closed, and kept alive */
  TENURE_STATE_DESTROYING = 2, /* its destructor is running, or waits for its executor */
  TENURE_STATE_DESTROYED = 3
};
enum {
  TENURE_ROLE_SUBJECT = 0, /* what was asked about */
  TENURE_ROLE_MEMBER = 1,  /* owned by its parent entry, directly or not */
  TENURE_ROLE_RETAINS = 2, /* retains its parent entry */
  TENURE_ROLE_LEASES = 3,  /* a lease on its parent entry */
  /* Out-of-memory reports: */
  TENURE_ROLE_WANTED = 4,      /* `bytes` is the request */
  TENURE_ROLE_LEVEL = 5,       /* a scope on the way up: `bytes` in use, of `limit_bytes` */
  TENURE_ROLE_REFUSED = 6,     /* the same, for the scope that refused */
  TENURE_ROLE_LARGEST = 7,     /* `count` open objects of one type, scope and site */
  TENURE_ROLE_RECLAIMABLE = 8, /* the same, but closed and held; or, with no handle, an allocator's cache */
  TENURE_ROLE_OTHER_SPACE = 9  /* the process's use and budget in a space that was not asked for */
};

/* No string is null. */
typedef struct tenure_entry {
  uint32_t size;
  uint32_t role;
  uint32_t parent; /* 1 + the index of an earlier entry, or zero */
  uint32_t kind;
  uint32_t state;
  uint32_t accuracy;
  tenure_space space;
  uint32_t line;
  tenure_handle handle;
  uint64_t count;
  uint64_t bytes;
  uint64_t limit_bytes;
  const char* type;
  const char* name;
  const char* scope; /* the path of its scope, such as "server/model"; empty for the process scope */
  const char* function;
  const char* file; /* where `line` is zero: a module and an offset, or empty */
} tenure_entry;

/* What these return belongs to the report. A null report reads as empty. Any number of threads may read one. */
TENURE_API const char* tenure_report_text(const tenure_report* report);
TENURE_API size_t tenure_report_count(const tenure_report* report);
/* Null past the last. */
TENURE_API const tenure_entry* tenure_report_entry(const tenure_report* report, size_t index);
/* Call it once, when no thread reads the report any more. Null is fine. */
TENURE_API void tenure_report_free(tenure_report* report);

/* The calling thread's latest failure. Both belong to the library and last until that thread's next failure. The
 * message is never null, and is the report's text. The report is null if there was no failure or no memory for it. */
TENURE_API const char* tenure_last_error(void);
TENURE_API const tenure_report* tenure_last_report(void);

/* ---- Scopes and budgets ---- */

/* The root of the tree. It cannot be closed or moved. Zero only if there is no memory to start with. */
TENURE_API tenure_handle tenure_process_scope(void);

/* An owner, here and below, is a scope, or an object that the new thing is to be a part of. The owner closes what it
 * owns. A name may be null, and has at most 1,024 bytes. */
TENURE_API tenure_status tenure_scope_create(tenure_handle owner, const char* name, tenure_site site,
                                             tenure_handle* scope);

/* A sealed scope refuses new members, also as parts and by a move. Sub-scopes that it already has still take them. */
TENURE_API tenure_status tenure_seal(tenure_handle scope, int sealed);

#define TENURE_UNLIMITED UINT64_MAX
/* Only for the process scope's host memory, where it is the default: whatever the container has room for. */
#define TENURE_FOLLOW_CONTAINER (UINT64_MAX - 1)
/* Limits the scope and its descendants together. A budget below the present use frees nothing; it refuses more. */
TENURE_API tenure_status tenure_set_budget(tenure_handle scope, tenure_space space, uint64_t bytes);

/* Of a scope and its descendants, with what is closed but held. */
typedef struct tenure_usage {
  uint32_t size;
  uint64_t live_count;
  uint64_t live_bytes;
  uint64_t peak_bytes; /* up to 256 KiB high for each sub-scope that competed with another thread */
  uint64_t limit_bytes;
} tenure_usage;
/* Set `usage->size` first. It works on a closed scope until that is empty; then it fails with TENURE_CLOSED. */
TENURE_API tenure_status tenure_scope_usage(tenure_handle scope, tenure_space space, tenure_usage* usage);

/* Called before a refusal, on the thread that asked for memory and outside every lock, so that a runtime can collect
 * garbage. `context` stays yours, and must live until the callback is removed. */
typedef void (*tenure_pressure_callback)(void* context, tenure_space space, uint64_t wanted_bytes);
TENURE_API tenure_status tenure_add_pressure_callback(tenure_pressure_callback callback, void* context);
/* Waits for callbacks that are running on another thread. */
TENURE_API tenure_status tenure_remove_pressure_callback(tenure_pressure_callback callback, void* context);
/* After the callbacks have run, they rest for this long. Until this is called, they rest for one second, and only after
 * a refusal that they could not avert. */
TENURE_API void tenure_set_pressure_window(uint32_t milliseconds);

/* ---- Making objects ---- */

enum {
  TENURE_ZEROED = 1,
  TENURE_LONG_LIVED = 2, /* a hint for the allocator */
  /* See buffer.h: */
  TENURE_MIRRORED = 4,
  TENURE_PINNED_MIRROR = 8,
  TENURE_ENCODED = 16,
  /* Only in tenure_buffer_info, the last three for mirrors: */
  TENURE_IS_VIEW = 0x100,
  TENURE_IS_COLLECTED = 0x200,
  TENURE_HAS_HOST_SIDE = 0x400,
  TENURE_HOST_IS_CURRENT = 0x800,
  TENURE_DEVICE_IS_CURRENT = 0x1000
};
typedef struct tenure_buffer_options {
  uint32_t size;
  tenure_site site;
  const char* name;
  tenure_space space;
  uint32_t flags;
  uint64_t alignment; /* a power of two up to 2 MiB; 64 is the least that you get */
  /* From buffer.h. The memory is taken and given back in this stream's order, so a loop on one stream reuses it without
   * waiting. Any other use waits for that stream's earlier work. */
  tenure_handle stream;
} tenure_buffer_options;

/* A buffer of at most 2^56 bytes. `options` may be null. It may run pressure callbacks and queued destructors. */
TENURE_API tenure_status tenure_allocate(tenure_handle owner, uint64_t bytes, const tenure_buffer_options* options,
                                         tenure_handle* buffer);
/* The same, in the scope that `source` is in at this moment. */
TENURE_API tenure_status tenure_derive(tenure_handle source, uint64_t bytes, const tenure_buffer_options* options,
                                       tenure_handle* buffer);

/* Claims budget before an engine allocates. Pass the reservation to tenure_adopt, or close it. */
TENURE_API tenure_status tenure_reserve(tenure_handle owner, tenure_space space, uint64_t bytes, tenure_site site,
                                        tenure_handle* reservation);

/* Runs once, outside every lock, on the thread that dropped the last hold; never at process exit. It may call tenure.
 * It returns zero, or a code of its own for a failure. */
typedef int (*tenure_destructor)(void* pointer, void* context);
/* For objects that must die on a certain thread: arrange for that thread to call tenure_run_destructor(object). */
typedef void (*tenure_executor)(tenure_handle object, void* context);

typedef struct tenure_adopt_options {
  uint32_t size;
  tenure_site site;
  const char* name;
  tenure_space space;
  uint32_t measured; /* nonzero if `bytes` is exact; else it is labelled as declared */
  uint64_t bytes;
  void* context; /* for the destructor and the executor; it must live until the destructor has run */
  tenure_executor executor;
  tenure_handle reservation; /* is used up, and `bytes` is then charged even if that overdraws a budget */
  /* The engine's own pointer, if the adopted one only stands for it. `tenure run` then leaves `bytes` to this object.
   */
  const void* engine_pointer;
} tenure_adopt_options;

/* Takes over a foreign object, such as an engine's model. After a failure it is still yours. A pointer can be adopted
 * once for each type. `destructor` and `options` may be null. */
TENURE_API tenure_status tenure_adopt(tenure_handle owner, void* pointer, const char* type,
                                      tenure_destructor destructor, const tenure_adopt_options* options,
                                      tenure_handle* object);
TENURE_API tenure_status tenure_run_destructor(tenure_handle object);

/* Gives an object or scope, with its parts, to a new owner. Its handle, address and holds stay. */
TENURE_API tenure_status tenure_move(tenure_handle handle, tenure_handle owner);

/* ---- Holds ---- */

/* Keeps `target` alive until the destructor of `holder` has returned. Both are open objects. Retains are counted. */
TENURE_API tenure_status tenure_retain(tenure_handle holder, tenure_handle target);
/* Takes one retain back. It may run destructors. */
TENURE_API tenure_status tenure_unretain(tenure_handle holder, tenure_handle target);

/* TENURE_OVERWRITE promises to write every byte before reading any, so that a mirror need not refresh the side. */
enum { TENURE_READ_WRITE = 0, TENURE_READ = 1, TENURE_OVERWRITE = 2 };
typedef struct tenure_lease {
  uint32_t size;
  tenure_space space;
  tenure_handle handle;
  void* address; /* the buffer's memory or the adopted pointer; valid until the lease is released */
  uint64_t bytes;
} tenure_lease;
/* The only source of an address. Set `lease->size` first. A lease guards lifetime, not data races, and belongs to no
 * thread or scope: you must release it. */
TENURE_API tenure_status tenure_lease_acquire(tenure_handle object, uint32_t access, tenure_site site,
                                              tenure_lease* lease);
/* TENURE_ALREADY_CLOSED the second time. It may run destructors. */
TENURE_API tenure_status tenure_lease_release(tenure_handle lease);

/* ---- Closing ---- */

/* Closes an object or scope and all that it owns, and destroys on this thread what nothing holds, newest first.
 * Returns TENURE_RELEASED, TENURE_HELD or TENURE_ALREADY_CLOSED. It needs no memory. */
TENURE_API tenure_status tenure_close(tenure_handle handle);

/* Closes, waits up to `timeout_ms` for the holds to end, and gives cached memory back to the system. After
 * TENURE_STILL_HELD it stays closed, and you may call this again. Refused inside a destructor. */
TENURE_API tenure_status tenure_unload(tenure_handle handle, uint32_t timeout_ms);

/* For a garbage collector's cleaner, when a wrapper has become unreachable. It only queues work for tenure's own
 * thread. A lease is released. An open object or scope that the process scope owns directly is closed, and recorded
 * as a leak. Anything else is left to its owner. */
TENURE_API tenure_status tenure_abandon(tenure_handle handle);
/* Does that queued work now, on this thread, and waits up to a second for the part that has already begun. */
TENURE_API tenure_status tenure_drain(void);

/* ---- Asking ---- */

/* The report that each of these three makes is yours to free. Its first entry is the subject, and it has at most
 * 10,000; the text says how many were left out. */

/* Every chain of holders that keeps an object, or the members of a scope, alive. */
TENURE_API tenure_status tenure_why(tenure_handle handle, tenure_report** report);
/* Everything alive that `owner` owns, directly or not, oldest first. The subject's `count` is their full number. */
TENURE_API tenure_status tenure_list(tenure_handle owner, tenure_report** report);
/* The subject alone. */
TENURE_API tenure_status tenure_describe(tenure_handle handle, tenure_report** report);

/* One of TENURE_STATE_*, without the cost of a report. A lease is open until it is released. */
TENURE_API tenure_status tenure_state(tenure_handle handle, uint32_t* state);
/* The scope that an open object or scope is in now. Zero for the process scope itself. */
TENURE_API tenure_status tenure_scope_of(tenure_handle handle, tenure_handle* scope);

/* ---- Recording ---- */

/* Records this process into `folder` for `tenure report`, as TENURE_RECORD=FOLDER does. If it already has a recording,
 * as under `tenure run`, that one goes on instead. */
TENURE_API tenure_status tenure_record(const char* folder);
/* Adds a snapshot to the recording, and waits until it is written. */
TENURE_API tenure_status tenure_snapshot(void);

#ifdef __cplusplus
}
#endif

#endif
