// What ordinary PyTorch code needs of its allocator beyond blocks: other devices, and graphs. On the test driver.
#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "cuda_driver/control.h"
#include "tenure/tenure.h"

extern "C" void tenure_private_torch_cuda_empty_cache();

namespace {

constexpr size_t kMiB = 1 << 20;

CUdeviceptr take(size_t bytes, CUstream stream = nullptr, int device = 0) {
  return reinterpret_cast<CUdeviceptr>(tenure_torch_cuda_alloc(bytes, device, stream));
}

void give(CUdeviceptr block, size_t bytes, CUstream stream = nullptr, int device = 0) {
  tenure_torch_cuda_free(reinterpret_cast<void*>(block), bytes, device, stream);
}

class TorchDevices : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(tenure_pool_torch_cuda(tenure_process_scope()), TENURE_OK);
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
    cuStreamCreate(&other_, CU_STREAM_NON_BLOCKING);
  }
  void TearDown() override {
    EXPECT_EQ(tenure_release_graph_memory(), TENURE_OK);
    tenure_private_torch_cuda_empty_cache();
    EXPECT_EQ(test_cuda_used_bytes(0), 0);
    EXPECT_EQ(test_cuda_violations(), 0);
  }

  template <class Work>
  void capture(Work work) {
    CUgraph graph = nullptr;
    ASSERT_EQ(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    work();
    ASSERT_EQ(cuStreamEndCapture(stream_, &graph), CUDA_SUCCESS);
  }

  CUdeviceptr passing_block(CUstream stream) {
    const CUdeviceptr block = take(4 * kMiB, stream);
    give(block, 4 * kMiB, stream);
    return block;
  }

  CUstream stream_ = nullptr;
  CUstream other_ = nullptr;
};

TEST_F(TorchDevices, APeersKernelReachesATensor) {
  const CUdeviceptr block = take(6 * kMiB);
  EXPECT_TRUE(test_cuda_touch(1, block, 6 * kMiB));
  give(block, 6 * kMiB);
}

TEST_F(TorchDevices, ACaptureReusesItsTemporaries) {
  capture([&] {
    for (int layer = 0; layer < 25; ++layer) {
      const CUdeviceptr wide = take(24 * kMiB, stream_);
      const CUdeviceptr narrow = take(8 * kMiB, stream_);
      give(wide, 24 * kMiB, stream_);
      give(narrow, 8 * kMiB, stream_);
    }
  });
  EXPECT_EQ(test_cuda_used_bytes(0), 32 * kMiB);
}

TEST_F(TorchDevices, NobodyElseGetsAGraphsTemporaries) {
  CUdeviceptr first = 0;
  capture([&] {
    first = passing_block(stream_);
    EXPECT_NE(passing_block(other_), first);
  });
  EXPECT_NE(passing_block(stream_), first);
  capture([&] { EXPECT_NE(passing_block(stream_), first); });
  tenure_private_torch_cuda_empty_cache();
  EXPECT_TRUE(test_cuda_touch(0, first, 4 * kMiB));
}

TEST_F(TorchDevices, ACaptureDoesNotReuseItsInputsOrWhatAnotherStreamUsed) {
  CUdeviceptr earlier_output = 0;
  capture([&] { earlier_output = take(4 * kMiB, stream_); });
  ASSERT_EQ(tenure_release_graph_memory(), TENURE_OK);
  const CUdeviceptr input = take(4 * kMiB, stream_);
  capture([&] {
    const CUdeviceptr shared = take(4 * kMiB, stream_);
    tenure_torch_cuda_record_stream(reinterpret_cast<void*>(shared), other_);
    for (const CUdeviceptr block : {input, earlier_output, shared}) give(block, 4 * kMiB, stream_);
    const CUdeviceptr next = passing_block(stream_);
    EXPECT_TRUE(next != input && next != earlier_output && next != shared);
  });
}

// Each needs a driver that has not started.
template <class Check>
void among_strangers(Check check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("TEST_CUDA_DEVICES", "64,64:alone", 1);
  EXPECT_EXIT(std::_Exit(!check()), testing::ExitedWithCode(0), "");
  unsetenv("TEST_CUDA_DEVICES");
}

TEST(TorchWithoutPeers, CopiesBetweenDevices) {
  among_strangers([] {
    if (tenure_pool_torch_cuda(tenure_process_scope()) != TENURE_OK) return false;
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    return cuMemcpyAsync(take(kMiB, nullptr, 1), take(kMiB), kMiB, nullptr) == CUDA_SUCCESS;
  });
}

TEST(TorchWithoutPeers, IsRefusedOnceAPoolMaps) {
  among_strangers([] {
    tenure_handle buffer = 0;
    tenure_buffer_options options{sizeof options};
    options.space = TENURE_CUDA(0);
    return tenure_allocate(tenure_process_scope(), kMiB, &options, &buffer) == TENURE_OK &&
           tenure_pool_torch_cuda(tenure_process_scope()) == TENURE_UNAVAILABLE;
  });
}

}  // namespace
