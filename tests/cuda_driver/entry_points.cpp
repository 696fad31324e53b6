// cuGetProcAddress, and the older and per-thread forms of functions that it chooses among.
#include <dlfcn.h>

#include <algorithm>
#include <string_view>

#include "base/cpu.hpp"
#include "cuda_driver/state.hpp"

// cuda.h renames these to their newest forms.
#undef cuGetProcAddress
#undef cuMemAlloc
#undef cuMemFree
#undef cuEventElapsedTime
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset

namespace {

struct NewerForm {
  std::string_view name;
  int since;
};

constexpr NewerForm kSecondForms[] = {
    {"cuArray3DCreate", 3020},
    {"cuArrayCreate", 3020},
    {"cuCtxGetDevice", 13000},
    {"cuCtxPopCurrent", 4000},
    {"cuCtxPushCurrent", 4000},
    {"cuDevicePrimaryCtxRelease", 11000},
    {"cuDevicePrimaryCtxReset", 11000},
    {"cuDeviceTotalMem", 3020},
    {"cuEventDestroy", 4000},
    {"cuEventElapsedTime", 12080},
    {"cuGetProcAddress", 12000},
    {"cuMemAlloc", 3020},
    {"cuMemAllocHost", 3020},
    {"cuMemAllocPitch", 3020},
    {"cuMemFree", 3020},
    {"cuMemGetInfo", 3020},
    {"cuMemHostRegister", 6050},
    {"cuMemcpyDtoDAsync", 3020},
    {"cuMemcpyDtoH", 3020},
    {"cuMemcpyDtoHAsync", 3020},
    {"cuMemcpyHtoD", 3020},
    {"cuMemcpyHtoDAsync", 3020},
    {"cuMemsetD8", 3020},
    {"cuStreamBeginCapture", 10010},
    {"cuStreamDestroy", 4000},
};

// Through glibc's own dlsym: a profiler that wraps it never sees the real driver's look-ups either.
void* own_function(const std::string& symbol) {
  static const auto look_up =
      reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", tenure::cpu::kFirstGlibcVersion));
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* function = symbol.starts_with("cu") ? look_up(self, symbol.c_str()) : nullptr;
  dlerror();
  return function;
}

CUstream per_thread(CUstream stream) { return stream ? stream : CU_STREAM_PER_THREAD; }

}  // namespace

extern "C" {

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  if (!name || !function || version > CUDA_VERSION) return CUDA_ERROR_INVALID_VALUE;
  const auto* newer = std::ranges::find(kSecondForms, name, &NewerForm::name);
  const std::string symbol =
      std::string(name) + (newer != std::end(kSecondForms) && version >= newer->since ? "_v2" : "");
  *function = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? own_function(symbol + "_ptsz") : nullptr;
  if (!*function && !std::string_view(name).ends_with("_v2")) *function = own_function(symbol);
  if (status) *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}

// The 32-bit forms work only in a context of their own age, which nothing can make any more.
CUresult cuMemAlloc(unsigned*, unsigned) { return CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuMemFree(unsigned) { return CUDA_ERROR_INVALID_CONTEXT; }

// The CUDA runtime asks for these two.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return cuMemAllocAsync(address, bytes, per_thread(stream));
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return cuMemAllocFromPoolAsync(address, bytes, pool, per_thread(stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream) {
  return cuMemFreeAsync(address, per_thread(stream));
}

}  // extern "C"
