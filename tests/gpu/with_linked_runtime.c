/* Three lines leak. Two keep what they get, and only the driver knows of the other's blocks. */
#include <cuda.h>
#include <stdlib.h>
#include <unistd.h>

enum { kRounds = 45, kBlock = 2 << 20 };

CUdeviceptr take_from_device(size_t bytes);

static CUcontext context;
static CUdeviceptr* kept;
static CUmemGenericAllocationHandle handles[kRounds];

int main(void) {
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1}};
  kept = calloc(kRounds, sizeof *kept);
  for (int round = 0; round < kRounds; ++round) {
    kept[round] = take_from_device(kBlock);               /* kept */
    take_from_device(kBlock);                             /* dropped */
    cuMemCreate(&handles[round], kBlock, &properties, 0); /* created */
    usleep(100000);
  }
  return 0;
}
