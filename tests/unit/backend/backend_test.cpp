#include <cuda.h>

#include "backend/transfer.hpp"
#include "cuda_driver/control.h"
#include "unit/pool/support.hpp"

namespace tenure::backend {
namespace {

Location allocate_on(int device, size_t bytes) {
  const CudaDevice::Call call(CudaDevice::get(device));
  cuda::Pointer block = 0;
  call.check(call->allocate(&block, bytes), "allocate");
  return {Space::cuda(device), block};
}

TEST(Space, ReadsItsOwnNamesAndNoOthers) {
  for (const char* name : {"host", "pinned", "cuda:0", "cuda:12"}) EXPECT_EQ(Space::parse(name).name(), name);
  for (const char* name : {"", "cuda", "cuda:", "cuda:-1", "cuda:01", "cuda:1x", "cuda:99999999999"}) {
    EXPECT_TRUE(fails_with(Fault::kBadArgument, "no memory space", [&] { Space::parse(name); })) << name;
  }
}

TEST(Devices, AreListedWithoutKeepingAContext) {
  const std::vector<DeviceInfo> devices = list_devices();
  ASSERT_EQ(devices.size(), 3U);
  EXPECT_EQ(devices[2].free_bytes, 256 * kMiB);
  EXPECT_EQ(test_cuda_context_references(2), 0);
  EXPECT_TRUE(fails_with(Fault::kNoDevice, "no cuda:3: the driver finds 3 devices", [] { CudaDevice::get(3); }));
}

TEST(Devices, ADriverThatCannotStartIsNamedAndTriedAgain) {
  in_new_process([] {
    test_cuda_fail("cuInit", CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 0, 1);
    EXPECT_TRUE(fails_with(Fault::kNoDriver, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", list_devices));
    EXPECT_EQ(CudaDevice::count(), 3);
  });
}

TEST(Transfer, BlockingCallsHaveArrivedAndLeaveNoContextCurrent) {
  test_cuda_hold_streams(1);
  const Location first = allocate_on(0, 4);
  const Location second = allocate_on(1, 4);
  char text[] = "abcd";
  copy(first, {Space::host(), to_address(text)}, 4);
  copy(second, first, 4);
  fill(second, 1, 'x');
  ASSERT_TRUE(test_cuda_peek(text, second.address, 4));
  EXPECT_STREQ(text, "xbcd");
  CUcontext current = nullptr;
  cuCtxGetCurrent(&current);
  EXPECT_EQ(current, nullptr);
  EXPECT_TRUE(fails_with(Fault::kBadArgument, "overlap", [&] { copy(first, {first.space, first.address + 1}, 2); }));
  EXPECT_TRUE(
      fails_with(Fault::kBadArgument, "belongs to cuda:1", [&] { fill(first, 1, 0, Stream{&CudaDevice::get(1)}); }));
  test_cuda_reset();
}

TEST(Streams, WaitForEachOthersEvents) {
  test_cuda_hold_streams(1);
  const OwnedStream first(CudaDevice::get(0));
  const OwnedStream second(CudaDevice::get(1));
  const Event event(first.get());
  second.get().wait_for(event);
  EXPECT_FALSE(test_cuda_step(1, second.get().handle));
  EXPECT_FALSE(event.done());
  EXPECT_FALSE(CudaDevice::get(0).release_context());
  test_cuda_run(0, first.get().handle);
  EXPECT_TRUE(event.done());
  EXPECT_TRUE(test_cuda_step(1, second.get().handle));
  test_cuda_reset();
}

// Other tests prove nothing unless the test driver is as strict as it claims.
TEST(TestDriver, EnforcesTheRulesOfMapping) {
  in_new_process([] {
    constexpr size_t kBytes = 4 * kMiB;
    const CudaDevice::Call call(CudaDevice::get(0));
    const cuda::AllocationProperties properties;
    const cuda::Access access;
    cuda::Pointer range = 0;
    cuda::Allocation allocation = 0;
    EXPECT_NE(call->create_allocation(&allocation, kMiB, &properties, 0), cuda::kSuccess);
    call->reserve_addresses(&range, kBytes, 0, 0, 0);
    call->create_allocation(&allocation, kBytes, &properties, 0);
    ASSERT_EQ(call->map(range, kBytes, 0, allocation, 0), cuda::kSuccess);
    call->release_allocation(allocation);
    EXPECT_EQ(test_cuda_used_bytes(0), kBytes);
    EXPECT_NE(call->fill(range, 0, 1, nullptr), cuda::kSuccess);
    EXPECT_NE(call->unmap(range, kBytes / 2), cuda::kSuccess);
    EXPECT_NE(call->free_addresses(range, kBytes), cuda::kSuccess);
    call->set_access(range, kBytes, &access, 1);
    test_cuda_hold_streams(1);
    EXPECT_EQ(call->fill(range, 0, 1, nullptr), cuda::kSuccess);
    call->unmap(range, kBytes);
    EXPECT_EQ(cuStreamSynchronize(nullptr), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

TEST(TestDriver, HidesDeviceMemoryFromTheHost) {
  auto* block = static_cast<volatile char*>(to_pointer(allocate_on(0, 1).address));
  EXPECT_DEATH(*block = 0, "");
}

TEST(TestDriver, ChoosesEntryPointsByNameAndVersion) {
  const auto look_up = [](const char* name, int version) {
    void* function = &function;
    EXPECT_EQ(cuGetProcAddress(name, &function, version, 0, nullptr), CUDA_SUCCESS);
    return function;
  };
  EXPECT_EQ(look_up("cuMemAllocPitch", 12000), reinterpret_cast<void*>(cuMemAllocPitch));
  EXPECT_NE(look_up("cuMemAlloc", 2000), reinterpret_cast<void*>(cuMemAlloc));
  EXPECT_EQ(look_up("cuNothing", 12000), nullptr);
  void* function = nullptr;
  const auto older =
      reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t)>(look_up("cuGetProcAddress", 11030));
  EXPECT_EQ(older("cuMemAllocManaged", &function, 11030, 0), CUDA_SUCCESS);
  EXPECT_EQ(function, reinterpret_cast<void*>(cuMemAllocManaged));
  EXPECT_EQ(older("cuMemAlloc", &function, CUDA_VERSION + 10, 0), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace tenure::backend
