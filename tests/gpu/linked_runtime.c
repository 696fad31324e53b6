/* It is linked into a program without lines, as nvcc links CUDA's runtime. */
#include <cuda.h>

CUdeviceptr take_from_device(size_t bytes) {
  CUdeviceptr block = 0;
  return cuMemAlloc(&block, bytes) == CUDA_SUCCESS ? block : 0;
}
