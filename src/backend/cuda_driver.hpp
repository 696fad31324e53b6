// The part of the CUDA driver API that tenure calls, declared here so that it builds without NVIDIA's headers.
// tests/unit/backend/declarations_test.cpp checks every line against cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// The same tags as in cuda.h, so that handles have the same types.
struct CUctx_st;
struct CUstream_st;
struct CUevent_st;

namespace tenure::backend::cuda {

using Context = CUctx_st*;
using StreamHandle = CUstream_st*;
using EventHandle = CUevent_st*;
using Pointer = unsigned long long;
using Allocation = unsigned long long;

enum Result : unsigned {
  kSuccess = 0,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kDeinitialized = 4,
  kStubLibrary = 34,
  kNoDevice = 100,
  kNotReady = 600,
  kContextDestroyed = 709,
  kDefaultStreamShut = 906,  // while a stream that waits for it is being captured
};
// After one of these, only a new process can use the device.
inline constexpr unsigned kStickyErrors[] = {214, 220, 226, 700, 702, 709, 710, 714,
                                             715, 716, 717, 718, 719, 721, 810, 911};

enum Attribute : unsigned { kVirtualMemorySupported = 102 };
enum Granularity : unsigned { kMinimumGranularity = 0 };
enum CaptureMode : unsigned { kRelaxedCapture = 2 };
enum CaptureStatus : unsigned { kNotCapturing = 0, kCapturing = 1 };

inline constexpr unsigned kPortableHostMemory = 1;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr size_t kPerThreadStream = 2;

struct Location {
  unsigned type = 1;  // a device
  int id = 0;
};

struct AllocationProperties {
  unsigned type = 1;  // not migratable
  unsigned handle_types = 0;
  Location location;
  void* windows_metadata = nullptr;
  unsigned char flags[8] = {};
};

struct Access {
  Location location;
  unsigned flags = 3;  // read and write
};

// X(member, exported symbol, parameters). A symbol's suffix picks its signature.
#define TENURE_CUDA_REQUIRED(X)                                                                             \
  X(init, cuInit, (unsigned))                                                                               \
  X(get_version, cuDriverGetVersion, (int*))                                                                \
  X(get_error_name, cuGetErrorName, (Result, const char**))                                                 \
  X(get_device_count, cuDeviceGetCount, (int*))                                                             \
  X(get_device, cuDeviceGet, (int*, int))                                                                   \
  X(get_device_name, cuDeviceGetName, (char*, int, int))                                                    \
  X(get_attribute, cuDeviceGetAttribute, (int*, Attribute, int))                                            \
  X(can_access_peer, cuDeviceCanAccessPeer, (int*, int, int))                                               \
  X(get_total_memory, cuDeviceTotalMem_v2, (size_t*, int))                                                  \
  X(retain_context, cuDevicePrimaryCtxRetain, (Context*, int))                                              \
  X(release_context, cuDevicePrimaryCtxRelease_v2, (int))                                                   \
  X(push_context, cuCtxPushCurrent_v2, (Context))                                                           \
  X(pop_context, cuCtxPopCurrent_v2, (Context*))                                                            \
  X(synchronize_context, cuCtxSynchronize, ())                                                              \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (CaptureMode*))                               \
  X(get_memory_info, cuMemGetInfo_v2, (size_t*, size_t*))                                                   \
  X(allocate, cuMemAlloc_v2, (Pointer*, size_t))                                                            \
  X(free, cuMemFree_v2, (Pointer))                                                                          \
  X(allocate_pinned, cuMemHostAlloc, (void**, size_t, unsigned))                                            \
  X(free_pinned, cuMemFreeHost, (void*))                                                                    \
  X(get_granularity, cuMemGetAllocationGranularity, (size_t*, const AllocationProperties*, Granularity))    \
  X(reserve_addresses, cuMemAddressReserve, (Pointer*, size_t, size_t, Pointer, unsigned long long))        \
  X(free_addresses, cuMemAddressFree, (Pointer, size_t))                                                    \
  X(create_allocation, cuMemCreate, (Allocation*, size_t, const AllocationProperties*, unsigned long long)) \
  X(release_allocation, cuMemRelease, (Allocation))                                                         \
  X(map, cuMemMap, (Pointer, size_t, size_t, Allocation, unsigned long long))                               \
  X(unmap, cuMemUnmap, (Pointer, size_t))                                                                   \
  X(set_access, cuMemSetAccess, (Pointer, size_t, const Access*, size_t))                                   \
  X(fill, cuMemsetD8Async, (Pointer, unsigned char, size_t, StreamHandle))                                  \
  X(upload, cuMemcpyHtoDAsync_v2, (Pointer, const void*, size_t, StreamHandle))                             \
  X(download, cuMemcpyDtoHAsync_v2, (void*, Pointer, size_t, StreamHandle))                                 \
  X(copy_within, cuMemcpyDtoDAsync_v2, (Pointer, Pointer, size_t, StreamHandle))                            \
  X(copy_between, cuMemcpyPeerAsync, (Pointer, Context, Pointer, Context, size_t, StreamHandle))            \
  X(create_stream, cuStreamCreate, (StreamHandle*, unsigned))                                               \
  X(destroy_stream, cuStreamDestroy_v2, (StreamHandle))                                                     \
  X(get_stream_context, cuStreamGetCtx, (StreamHandle, Context*))                                           \
  X(synchronize_stream, cuStreamSynchronize, (StreamHandle))                                                \
  X(wait_for_event, cuStreamWaitEvent, (StreamHandle, EventHandle, unsigned))                               \
  X(get_capture_status, cuStreamIsCapturing, (StreamHandle, CaptureStatus*))                                \
  X(create_event, cuEventCreate, (EventHandle*, unsigned))                                                  \
  X(destroy_event, cuEventDestroy_v2, (EventHandle))                                                        \
  X(record_event, cuEventRecord, (EventHandle, StreamHandle))                                               \
  X(query_event, cuEventQuery, (EventHandle))                                                               \
  X(synchronize_event, cuEventSynchronize, (EventHandle))                                                   \
  X(get_elapsed_time, cuEventElapsedTime, (float*, EventHandle, EventHandle))

// Null before CUDA 12.
#define TENURE_CUDA_OPTIONAL(X)                                 \
  X(get_context_id, cuCtxGetId, (Context, unsigned long long*)) \
  X(get_stream_id, cuStreamGetId, (StreamHandle, unsigned long long*))

// Drivers still have it, though cuda.h declares only its later forms. Null if one does not.
#define TENURE_CUDA_EARLY(X) X(get_capture, cuStreamGetCaptureInfo, (StreamHandle, CaptureStatus*, uint64_t*))

struct Driver {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define TENURE_DECLARE(member, symbol, parameters) Result(*member) parameters = nullptr;
  TENURE_CUDA_REQUIRED(TENURE_DECLARE)
  TENURE_CUDA_OPTIONAL(TENURE_DECLARE)
  TENURE_CUDA_EARLY(TENURE_DECLARE)
#undef TENURE_DECLARE

  int version = 0;  // 12040 is 12.4
  int device_count = 0;

  // "CUDA_ERROR_OUT_OF_MEMORY (2)"
  std::string describe(Result result) const;
};

// Loads and starts libcuda.so.1 at the first call. Throws Error if there is none, or if `forked()`.
const Driver& driver();

// tenure has started the driver, and there is a device.
bool started();
// This process is a fork of one in which tenure had started CUDA. It must make no driver call.
bool forked();
// The process is exiting, and the driver may be gone.
bool exiting();

}  // namespace tenure::backend::cuda
