// Checks backend/cuda_driver.hpp against NVIDIA's header.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <gtest/gtest.h>

#include <type_traits>

#include "backend/cuda_driver.hpp"

// tenure asks for the first form, which every driver has and the header no longer declares.
#undef cuEventElapsedTime
extern std::remove_pointer_t<PFN_cuEventElapsedTime_v2000> cuEventElapsedTime;

namespace tenure::backend::cuda {
namespace {

// Their type for each of ours.
template <class Ours>
struct Theirs : std::type_identity<Ours> {};
template <class Ours>
using Their = typename Theirs<Ours>::type;
template <class Ours>
struct Theirs<Ours*> : std::type_identity<Their<Ours>*> {};
template <class Ours>
struct Theirs<const Ours> : std::type_identity<const Their<Ours>> {};
template <class Returned, class... Parameters>
struct Theirs<Returned(Parameters...)> : std::type_identity<Their<Returned>(Their<Parameters>...)> {};

#define STANDS_FOR(ours, theirs)                       \
  template <>                                          \
  struct Theirs<ours> : std::type_identity<theirs> {}; \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs))

STANDS_FOR(Result, CUresult);
STANDS_FOR(Attribute, CUdevice_attribute);
STANDS_FOR(Granularity, CUmemAllocationGranularity_flags);
STANDS_FOR(CaptureMode, CUstreamCaptureMode);
STANDS_FOR(CaptureStatus, CUstreamCaptureStatus);
STANDS_FOR(AllocationProperties, CUmemAllocationProp);
STANDS_FOR(Access, CUmemAccessDesc);

TEST(Declarations, EveryFunctionHasTheSignatureOfItsSymbol) {
#define EXPANDED(symbol) #symbol
#define CHECK(member, symbol, parameters)                                                         \
  EXPECT_TRUE((std::is_same_v<Their<decltype(Driver::member)>, decltype(&::symbol)>)) << #symbol; \
  EXPECT_STREQ(#symbol, EXPANDED(symbol)) << "cuda.h maps this name to a newer form";
  TENURE_CUDA_REQUIRED(CHECK)
  TENURE_CUDA_OPTIONAL(CHECK)
  static_assert(std::is_same_v<Their<decltype(Driver::get_capture)>, PFN_cuStreamGetCaptureInfo_v10010>);
}

TEST(Declarations, ConstantsHaveTheirValues) {
#define SAME(ours, theirs) EXPECT_EQ(static_cast<size_t>(ours), static_cast<size_t>(theirs))
  SAME(kSuccess, CUDA_SUCCESS);
  SAME(kCapturing, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  SAME(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  SAME(kDeinitialized, CUDA_ERROR_DEINITIALIZED);
  SAME(kStubLibrary, CUDA_ERROR_STUB_LIBRARY);
  SAME(kNoDevice, CUDA_ERROR_NO_DEVICE);
  SAME(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  SAME(kContextDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  SAME(kDefaultStreamShut, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  SAME(kNotReady, CUDA_ERROR_NOT_READY);
  SAME(kVirtualMemorySupported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
  SAME(kMinimumGranularity, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  SAME(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  SAME(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE);
  SAME(kPortableHostMemory, CU_MEMHOSTALLOC_PORTABLE);
  SAME(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
  SAME(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
  SAME(kPerThreadStream, reinterpret_cast<size_t>(CU_STREAM_PER_THREAD));
  SAME(Location{}.type, CU_MEM_LOCATION_TYPE_DEVICE);
  SAME(AllocationProperties{}.type, CU_MEM_ALLOCATION_TYPE_PINNED);
  SAME(AllocationProperties{}.handle_types, CU_MEM_HANDLE_TYPE_NONE);
  SAME(Access{}.flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

TEST(Declarations, StickyErrorsHaveTheirValues) {
  const std::vector<unsigned> theirs = {CUDA_ERROR_ECC_UNCORRECTABLE,
                                        CUDA_ERROR_NVLINK_UNCORRECTABLE,
                                        CUDA_ERROR_CONTAINED,
                                        CUDA_ERROR_ILLEGAL_ADDRESS,
                                        CUDA_ERROR_LAUNCH_TIMEOUT,
                                        CUDA_ERROR_CONTEXT_IS_DESTROYED,
                                        CUDA_ERROR_ASSERT,
                                        CUDA_ERROR_HARDWARE_STACK_ERROR,
                                        CUDA_ERROR_ILLEGAL_INSTRUCTION,
                                        CUDA_ERROR_MISALIGNED_ADDRESS,
                                        CUDA_ERROR_INVALID_ADDRESS_SPACE,
                                        CUDA_ERROR_INVALID_PC,
                                        CUDA_ERROR_LAUNCH_FAILED,
                                        CUDA_ERROR_TENSOR_MEMORY_LEAK,
                                        CUDA_ERROR_MPS_CLIENT_TERMINATED,
                                        CUDA_ERROR_EXTERNAL_DEVICE};
  EXPECT_EQ(std::vector(std::begin(kStickyErrors), std::end(kStickyErrors)), theirs);
}

TEST(Declarations, StructsHaveTheirLayout) {
  SAME(offsetof(Location, type), offsetof(CUmemLocation, type));
  SAME(offsetof(Location, id), offsetof(CUmemLocation, id));
  SAME(offsetof(AllocationProperties, type), offsetof(CUmemAllocationProp, type));
  SAME(offsetof(AllocationProperties, handle_types), offsetof(CUmemAllocationProp, requestedHandleTypes));
  SAME(offsetof(AllocationProperties, location), offsetof(CUmemAllocationProp, location));
  SAME(offsetof(AllocationProperties, windows_metadata), offsetof(CUmemAllocationProp, win32HandleMetaData));
  SAME(offsetof(AllocationProperties, flags), offsetof(CUmemAllocationProp, allocFlags));
  SAME(offsetof(Access, location), offsetof(CUmemAccessDesc, location));
  SAME(offsetof(Access, flags), offsetof(CUmemAccessDesc, flags));
}

}  // namespace
}  // namespace tenure::backend::cuda
