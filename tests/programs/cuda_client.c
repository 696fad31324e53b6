/* Usage: cuda_client SCENARIO. It finds the driver's functions as the CUDA runtime does. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kRounds = 40, kBlock = 64 << 10, kPage = 2 << 20 };

static __typeof__(cuGetProcAddress_v2)* get_procedure;

static void* find(const char* name, cuuint64_t flags) {
  void* function = NULL;
  if (get_procedure(name, &function, 12000, flags, NULL) || !function) abort();
  return function;
}

static void check(CUresult result) {
  if (result) exit((int)result);
}

#define CALL(name, ...) check(((__typeof__(name)*)find(#name, 0))(__VA_ARGS__))

/* A context's memory goes with it, and a pool's does not. */
static int end_contexts(void) {
  CUcontext context;
  CUdeviceptr block;
  void* pinned;
  for (int device = 0; device < 3; ++device) {
    for (int reference = 0; reference <= device / 2; ++reference) CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc, &block, kBlock);
    CALL(cuMemAllocAsync, &block, kBlock, NULL);
    CALL(cuMemHostAlloc, &pinned, kBlock, 0);
  }
  CALL(cuDevicePrimaryCtxReset, 0);
  CALL(cuDevicePrimaryCtxRelease, 1);
  CALL(cuDevicePrimaryCtxRelease, 2); /* not its last reference */
  return usleep(300000);
}

int main(int count, char** arguments) {
  const int leaks = count > 1 && !strcmp(arguments[1], "leak");
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  get_procedure = (__typeof__(get_procedure))dlsym(driver, "cuGetProcAddress_v2");
  get_procedure = (__typeof__(get_procedure))find("cuGetProcAddress", 0);
  __typeof__(cuMemAlloc)* allocate = (__typeof__(allocate))dlsym(driver, "cuMemAlloc_v2");
  __typeof__(cuMemAllocAsync)* per_thread = (__typeof__(per_thread))find("cuMemAllocAsync", 2);
  CUcontext context;
  CALL(cuInit, 0);
  if (count > 1 && !strcmp(arguments[1], "contexts")) return end_contexts();
  CALL(cuDevicePrimaryCtxRetain, &context, 1);
  CALL(cuCtxSetCurrent, context);
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
  for (int round = 0; round < kRounds; ++round) {
    CUdeviceptr blocks[4], queued, range;
    CUmemGenericAllocationHandle handle;
    size_t pitch;
    void* pinned;
    CALL(cuMemAlloc, &blocks[0], kBlock);                              /* plain */
    CALL(cuMemAllocPitch, &blocks[1], &pitch, 1000, 64, 4);            /* pitched */
    CALL(cuMemAllocManaged, &blocks[2], kBlock, CU_MEM_ATTACH_GLOBAL); /* managed */
    check(allocate(&blocks[3], kBlock));                               /* by dlsym */
    check(per_thread(&queued, kBlock, NULL));                          /* async */
    CALL(cuMemHostAlloc, &pinned, kBlock, 0);                          /* pinned */
    CALL(cuMemCreate, &handle, kPage, &properties, 0);                 /* mapped */
    CALL(cuMemAddressReserve, &range, kPage, 0, 0, 0);
    CALL(cuMemMap, range, kPage, 0, handle, 0);
    CALL(cuMemRelease, handle);
    usleep(80000);
    if (leaks) continue;
    for (int block = 0; block < 4; ++block) CALL(cuMemFree, blocks[block]);
    CALL(cuMemFreeAsync, queued, NULL);
    CALL(cuMemFreeHost, pinned);
    CALL(cuMemUnmap, range, kPage);
  }
  CUdeviceptr too_large;
  if (leaks) printf("%d\n", (int)allocate(&too_large, (size_t)1 << 30)); /* refused */
  return 0;
}
