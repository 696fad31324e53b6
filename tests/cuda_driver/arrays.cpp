// Arrays of bytes or floats. They take memory, and nothing can be done with them.
#include <algorithm>

#include "cuda_driver/state.hpp"

using namespace test_cuda;

namespace {

template <class Handle>
CUresult make(Handle* handle, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  REQUIRE(shape.Width && (shape.Format == CU_AD_FORMAT_UNSIGNED_INT8 || shape.Format == CU_AD_FORMAT_FLOAT));
  size_t bytes = 0;
  for (; levels > 0; --levels) {
    size_t level = shape.NumChannels * (shape.Format == CU_AD_FORMAT_FLOAT ? sizeof(float) : 1);
    for (size_t* extent : {&shape.Width, &shape.Height, &shape.Depth}) {
      level *= std::max<size_t>(*extent, 1);
      if (extent != &shape.Depth || !(shape.Flags & CUDA_ARRAY3D_LAYERED)) *extent /= 2;
    }
    bytes += level;
  }
  const bool has_memory = !(shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING));
  const auto memory = has_memory ? take(current_device(), bytes) : nullptr;
  if (has_memory && !memory) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = reinterpret_cast<Handle>(++state().last_id << 8);
  state().arrays[*handle] = {current_device(), memory};
  return CUDA_SUCCESS;
}

CUresult destroy(void* handle) {
  REQUIRE(state().arrays.erase(handle) == 1);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  ENTER(kNoCapture);
  return make(array, {shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}, 1);
}

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  ENTER(kNoCapture);
  return make(array, *shape, 1);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  ENTER(kNoCapture);
  return make(array, *shape, levels);
}

CUresult cuArrayDestroy(CUarray array) {
  ENTER(kNoCapture);
  return destroy(array);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
  ENTER(kNoCapture);
  return destroy(array);
}
