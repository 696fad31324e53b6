// PyTorch's CUDA entry points on the test driver, called as PyTorch calls them; and what needs no engine.
#include <cuda.h>
#include <gmock/gmock.h>
#include <onnxruntime_c_api.h>

#include <tenure/tenure.hpp>
#include <thread>

#include "cuda_driver/control.h"
#include "engines/onnxruntime/abi.hpp"

namespace tenure {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t kBlock = 4 << 20;

class TorchCuda : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(tenure_pool_torch_cuda(scope_.handle()), TENURE_OK);
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&first_, CU_STREAM_NON_BLOCKING);
    cuStreamCreate(&second_, CU_STREAM_NON_BLOCKING);
  }
  void TearDown() override {
    test_cuda_reset();
    cuStreamSynchronize(first_);
    cuStreamSynchronize(second_);
    EXPECT_EQ(live(), 0);
    EXPECT_EQ(test_cuda_violations(), 0);
  }

  uint64_t live(int device = 0) const { return scope_.usage(TENURE_CUDA(device)).live_bytes; }
  static void work_on(void* block, CUstream stream) {
    EXPECT_EQ(cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(block), 7, 64, stream), CUDA_SUCCESS);
  }

  Scope scope_{"torch"};
  CUstream first_ = nullptr;
  CUstream second_ = nullptr;
};

TEST_F(TorchCuda, ChargesEachDeviceAndReusesBlocksOnTheirStream) {
  test_cuda_hold_streams(1);
  void* block = tenure_torch_cuda_alloc(kBlock, 0, first_);
  void* elsewhere = tenure_torch_cuda_alloc(2 * kBlock, 1, nullptr);
  EXPECT_EQ(live(0), kBlock);
  EXPECT_EQ(live(1), 2 * kBlock);
  tenure_torch_cuda_free(elsewhere, 2 * kBlock, 1, nullptr);
  work_on(block, first_);
  tenure_torch_cuda_free(block, kBlock, 0, first_);
  const uint64_t allocations = test_cuda_allocations();
  EXPECT_EQ(tenure_torch_cuda_alloc(kBlock, 0, first_), block);
  EXPECT_EQ(test_cuda_allocations(), allocations);
  tenure_torch_cuda_free(block, kBlock, 0, first_);
}

TEST_F(TorchCuda, ARecordedStreamKeepsABlockFromItsOwnStream) {
  test_cuda_hold_streams(1);
  void* block = tenure_torch_cuda_alloc(kBlock, 0, first_);
  work_on(block, second_);
  tenure_torch_cuda_record_stream(block, second_);
  tenure_torch_cuda_free(block, kBlock, 0, first_);
  test_cuda_run(0, first_);
  void* next = tenure_torch_cuda_alloc(kBlock, 0, first_);
  EXPECT_NE(next, block);
  tenure_torch_cuda_free(next, kBlock, 0, first_);
}

TEST_F(TorchCuda, RefusesByThrowingAndThenServesASmallRequest) {
  const auto oversized = [&] { tenure_torch_cuda_alloc(size_t{1} << 30, 0, first_); };
  EXPECT_THAT(oversized, ThrowsMessage<std::runtime_error>(HasSubstr("the system refused")));
  EXPECT_EQ(scope_.usage(TENURE_CUDA(0)).peak_bytes, 0);
  scope_.set_budget(kBlock, TENURE_CUDA(0));
  EXPECT_THAT(oversized, ThrowsMessage<std::runtime_error>(HasSubstr("needs a budget of at least 1.0 GiB")));
  EXPECT_EQ(std::uncaught_exceptions(), 0);
  tenure_torch_cuda_free(tenure_torch_cuda_alloc(kBlock, 0, first_), kBlock, 0, first_);
  EXPECT_THROW(tenure_torch_cuda_alloc(1, 40, nullptr), std::runtime_error);
  EXPECT_THROW(tenure_torch_cuda_alloc(1, -1, nullptr), std::runtime_error);
}

TEST_F(TorchCuda, IgnoresEmptyAndBorrowedBlocks) {
  EXPECT_EQ(tenure_torch_cuda_alloc(0, 0, first_), nullptr);
  tenure_torch_cuda_free(nullptr, 0, 0, first_);
  tenure_torch_cuda_record_stream(this, second_);
}

TEST_F(TorchCuda, ThreadsGoOnWhileTheirScopeCloses) {
  Scope inner(scope_, "inner");
  ASSERT_EQ(tenure_pool_torch_cuda(inner.handle()), TENURE_OK);
  void* kept = tenure_torch_cuda_alloc(kBlock, 0, first_);
  const auto churn = [](CUstream stream) {
    for (int round = 0; round < 300; ++round)
      tenure_torch_cuda_free(tenure_torch_cuda_alloc(512, 0, stream), 512, 0, stream);
  };
  {
    const std::jthread one(churn, first_);
    const std::jthread other(churn, second_);
    EXPECT_EQ(inner.close(), CloseResult::kHeld);
  }
  EXPECT_EQ(live(), kBlock);
  tenure_torch_cuda_free(kept, kBlock, 0, first_);
}

TEST(Adapters, SayWhyTheyCouldNotTakeEffect) {
  const Scope scope("engine");
  int options = 0;
  EXPECT_THAT([&] { pool_llama(scope); }, ThrowsMessage<Error>(HasSubstr("libggml-base is not loaded")));
  EXPECT_THAT([&] { pool_torch(scope); }, ThrowsMessage<Error>(HasSubstr("libc10 is not loaded")));
  EXPECT_THAT([&] { pool_onnxruntime(scope, reinterpret_cast<OrtSessionOptions*>(&options)); },
              ThrowsMessage<Error>(HasSubstr("libonnxruntime is not loaded")));
  EXPECT_EQ(tenure_pool_onnxruntime(scope.handle(), nullptr, nullptr), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(tenure_pool_llama(0), TENURE_INVALID_HANDLE);
  EXPECT_EQ(tenure_pool_torch(scope.allocate(1).handle()), TENURE_WRONG_KIND);
}

TEST(Adapters, OnnxRuntimeDeclarationsMatchItsHeader) {
  using namespace engines::onnxruntime;
#define CHECK_CALL(table, name, index, since, signature) \
  EXPECT_EQ(offsetof(table, name) / sizeof(void*), index) << #name;
  TENURE_ORT_SLOTS(CHECK_CALL)
  EXPECT_EQ(offsetof(Allocator, info), offsetof(OrtAllocator, Info));
  EXPECT_EQ(std::vector({kFail, kLogWarnings, kDeviceAllocator, kDefaultMemory}),
            std::vector<int>({ORT_FAIL, ORT_LOGGING_LEVEL_WARNING, OrtDeviceAllocator, OrtMemTypeDefault}));
}

}  // namespace
}  // namespace tenure
