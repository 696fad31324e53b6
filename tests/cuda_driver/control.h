/* Controls the CUDA test driver, a stand-in libcuda.so.1 for tests.
 *
 * It has three devices of 256 MiB; cuda:2 has no virtual memory mapping. TEST_CUDA_DEVICES sets others, in MiB, as in
 * "1024,64:plain,64:alone", or "" for none. All are peers, but for one that is alone. The host cannot read device
 * pointers. Small allocations do not start as zeros. Work that touches unmapped memory when it runs loses the device,
 * as on a real one.
 *
 * Functions are named without their suffix: "cuMemAlloc" stands for cuMemAlloc_v2. */
#ifndef TEST_CUDA_CONTROL_H
#define TEST_CUDA_CONTROL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Device memory is backed lazily, so this may exceed the machine's. */
void test_cuda_set_memory(int device, uint64_t bytes);
uint64_t test_cuda_used_bytes(int device);
uint64_t test_cuda_pinned_bytes(void);
int test_cuda_context_references(int device);

/* Streams run their work at once, unless they are held. Then it runs only when stepped or waited for. */
void test_cuda_hold_streams(int hold);
/* Runs a stream's next operation, and returns 0 if it has none or waits for another stream. An event's record is an
 * operation too. `device` matters only for the default stream. */
int test_cuda_step(int device, void* stream);
/* Steps until it cannot. */
void test_cuda_run(int device, void* stream);

/* After `successes` more calls of `function`, the next `failures` give `error`. A sticky error loses the device. */
void test_cuda_fail(const char* function, int error, int successes, int failures);
/* Each later call of `function` takes that long, and holds up no other call meanwhile. */
void test_cuda_delay(const char* function, int milliseconds);
/* Every later call on the device gives `error`. */
void test_cuda_lose_device(int device, int error);
/* Clears what `test_cuda_fail` and `test_cuda_delay` set, and lets held streams run. A lost device stays lost. */
void test_cuda_reset(void);

uint64_t test_cuda_calls(const char* function);
/* Calls that took device or pinned memory, of any kind. */
uint64_t test_cuda_allocations(void);
/* Calls that broke a rule of the driver API, calls in a forked child, and work on unmapped memory. */
uint64_t test_cuda_violations(void);

enum test_cuda_direction { TEST_CUDA_TO_DEVICE, TEST_CUDA_TO_HOST, TEST_CUDA_DEVICE_TO_DEVICE };
/* Queued so far, on all devices. */
uint64_t test_cuda_copies(enum test_cuda_direction direction);
uint64_t test_cuda_copied_bytes(enum test_cuda_direction direction);

/* As a kernel on `device` that reads the range. It returns 0, and counts a violation, where that would fault. */
int test_cuda_touch(int device, uint64_t address, size_t bytes);

/* Reads device memory as it is now, running and counting nothing. Returns 0 if it is not all mapped. */
int test_cuda_peek(void* target, uint64_t address, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
