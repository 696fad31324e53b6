// Every call by which the CUDA driver hands out or takes back memory.
#pragma once

#include "engines/descriptor.hpp"

// clang-format off
#define TENURE_CUDA_ENTRIES(ENTRY) \
  ENTRY(cuMemAlloc_v2, plain, 2) \
  ENTRY(cuMemAllocPitch_v2, pitched, 5) \
  ENTRY(cuMemAllocManaged, managed, 3) \
  ENTRY(cuMemAllocAsync, async, 3) \
  ENTRY(cuMemAllocAsync_ptsz, async, 3) \
  ENTRY(cuMemAllocFromPoolAsync, from_pool, 4) \
  ENTRY(cuMemAllocFromPoolAsync_ptsz, from_pool, 4) \
  ENTRY(cuMemAllocHost_v2, pinned, 2) \
  ENTRY(cuMemHostAlloc, pinned_with_flags, 3) \
  ENTRY(cuMemFree_v2, free_plain, 1) \
  ENTRY(cuMemFreeAsync, free_async, 2) \
  ENTRY(cuMemFreeAsync_ptsz, free_async, 2) \
  ENTRY(cuMemFreeHost, free_pinned, 1) \
  ENTRY(cuMemHostRegister, register_host, 3) \
  ENTRY(cuMemHostRegister_v2, register_host, 3) \
  ENTRY(cuMemHostUnregister, free_handle, 1) \
  ENTRY(cuArrayCreate_v2, make_plane, 2) \
  ENTRY(cuArray3DCreate_v2, make_volume, 2) \
  ENTRY(cuMipmappedArrayCreate, make_levels, 3) \
  ENTRY(cuArrayDestroy, free_handle, 1) \
  ENTRY(cuMipmappedArrayDestroy, free_handle, 1) \
  ENTRY(cuMemPoolSetAttribute, set_pool_attribute, 3) \
  ENTRY(cuMemPoolTrimTo, trim_pool, 2) \
  ENTRY(cuMemPoolDestroy, destroy_pool, 1) \
  ENTRY(cuMemGetInfo_v2, get_usage, 2) \
  ENTRY(cuDeviceTotalMem_v2, get_total, 2) \
  ENTRY(cuMemCreate, create, 4) \
  ENTRY(cuMemRetainAllocationHandle, retain, 2) \
  ENTRY(cuMemRelease, release, 1) \
  ENTRY(cuMemMap, map, 5) \
  ENTRY(cuMemUnmap, unmap, 2) \
  ENTRY(cuCtxDestroy_v2, destroy_context, 1) \
  ENTRY(cuDevicePrimaryCtxReset, end_primary_context, 1) \
  ENTRY(cuDevicePrimaryCtxRelease, end_primary_context, 1) \
  ENTRY(cuDevicePrimaryCtxReset_v2, end_primary_context, 1) \
  ENTRY(cuDevicePrimaryCtxRelease_v2, end_primary_context, 1) \
  ENTRY(cuGetProcAddress, get_procedure, 4) \
  ENTRY(cuGetProcAddress_v2, get_procedure_with_status, 5)
// clang-format on

namespace tenure::engines::cuda {

inline constexpr const char* kName = "CUDA";

// A block's type is the call that made it.
inline constexpr Type kAlloc{"cuMemAlloc", kName, Level::kDriver};
inline constexpr Type kAllocPitch{"cuMemAllocPitch", kName, Level::kDriver};
inline constexpr Type kAllocManaged{"cuMemAllocManaged", kName, Level::kDriver};
inline constexpr Type kAllocAsync{"cuMemAllocAsync", kName, Level::kDriver};
inline constexpr Type kAllocFromPool{"cuMemAllocFromPoolAsync", kName, Level::kDriver};
inline constexpr Type kAllocHost{"cuMemAllocHost", kName, Level::kDriver};
inline constexpr Type kHostAlloc{"cuMemHostAlloc", kName, Level::kDriver};
inline constexpr Type kCreate{"cuMemCreate", kName, Level::kDriver};
inline constexpr Type kRegister{"cuMemHostRegister", kName, Level::kDriver};
inline constexpr Type kArray{"cuArrayCreate", kName, Level::kDriver};
inline constexpr Type kMipmappedArray{"cuMipmappedArrayCreate", kName, Level::kDriver};
// The cache behind stream-ordered blocks.
inline constexpr Type kPool{"CUmemoryPool", kName, Level::kDriver};
inline constexpr const Type* kTypes[] = {&kAlloc,         &kAllocPitch, &kAllocManaged,   &kAllocAsync,
                                         &kAllocFromPool, &kAllocHost,  &kHostAlloc,      &kCreate,
                                         &kRegister,      &kArray,      &kMipmappedArray, &kPool};

inline constexpr Mark kModules[] = {
    {Text::kModule, "*libcuda*"}, {Text::kModule, "*libcublas*"}, {Text::kModule, "*libcudnn*"}};

// nvcc links the runtime into the program.
inline constexpr Mark kBindings[] = {
    {Text::kNativeFunction, "libcudart_static_*"}, {Text::kNativeFunction, "__cudart*"},
    {Text::kNativeFunction, "cudaMalloc*"},        {Text::kNativeFunction, "cudaHost*"},
    {Text::kNativeFile, "*/cuda_runtime.h"},       {Text::kNativeFile, "*/include/thrust/*"},
    {Text::kNativeFile, "*/include/cccl/*"}};

inline constexpr std::string_view kPinnedAdvice = "Free what this line pins, with cuMemFreeHost or cudaFreeHost.";

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kCreate, std::nullopt,
     "Memory returns only when its handle is released and every mapping is gone: call both cuMemRelease and "
     "cuMemUnmap."},
    {record::kLeak, &kHostAlloc, Language::kPython,
     "Something keeps pinned arrays alive, such as tensors from pin_memory(). Keep an ordinary copy instead."},
    {record::kLeak, &kAllocHost, std::nullopt, kPinnedAdvice},
    {record::kLeak, &kHostAlloc, std::nullopt, kPinnedAdvice},
    {record::kLeak, &kRegister, std::nullopt,
     "Call cuMemHostUnregister or cudaHostUnregister on what this line registers, before you free it."},
    {record::kLeak, &kArray, std::nullopt, "Free what this line makes, with cuArrayDestroy or cudaFreeArray."},
    {record::kLeak, &kMipmappedArray, std::nullopt,
     "Free what this line makes, with cuMipmappedArrayDestroy or cudaFreeMipmappedArray."},
    {record::kEngineCache, &kPool, std::nullopt,
     "This is no leak: the pool keeps freed memory up to its release threshold. To give it back, call "
     "cudaMemPoolTrimTo, or lower cudaMemPoolAttrReleaseThreshold."},
    {record::kLeak, nullptr, Language::kPython,
     "Something keeps GPU arrays alive. This line is where their library's cache last had to grow, which may not be "
     "where they were made."},
    {record::kLeak, nullptr, std::nullopt,
     "Free what this line allocates, with cuMemFree or cudaFree, or their Async forms. If an engine's cache made the "
     "call, look for objects of that engine that stay open."},
};

inline constexpr Descriptor kDescriptor{
    .name = kName, .types = kTypes, .modules = kModules, .bindings = kBindings, .advice = kAdvice, .is_driver = true};

}  // namespace tenure::engines::cuda
