// The pool on the CUDA test driver, whose streams these tests step by hand.
#include <cuda.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <random>
#include <thread>

#include "backend/make_backend.hpp"
#include "backend/transfer.hpp"
#include "cuda_driver/control.h"
#include "pool/pools.hpp"
#include "unit/pool/support.hpp"

namespace tenure::pool {
namespace {

using backend::CudaDevice;
using backend::Fault;
using backend::OwnedStream;

constexpr uint64_t kDeviceBytes = 256 * kMiB;

void free_on(Pool& pool, Address block, const std::vector<Stream>& streams) {
  pool.free(block, Owner::kBuffer, streams);
}

// cuda:0 maps its memory and cuda:2 cannot.
class Device : public testing::TestWithParam<int> {
 protected:
  void TearDown() override {
    test_cuda_reset();
    EXPECT_EQ(test_cuda_violations(), violations_);
  }

  Address allocate(uint64_t bytes, std::optional<Stream> stream = {}) {
    return pool_.allocate({.bytes = bytes, .stream = stream});
  }
  Address allocate_and_fill(uint64_t bytes, const Stream& stream) {
    const Address block = allocate(bytes, stream);
    backend::fill({device_.space(), block}, 64, 1, stream);
    return block;
  }
  void run(const Stream& stream) { test_cuda_run(GetParam(), stream.handle); }

  const uint64_t violations_ = test_cuda_violations();
  CudaDevice& device_ = CudaDevice::get(GetParam());
  const OwnedStream owned_[2] = {OwnedStream(device_), OwnedStream(device_)};
  const Stream first_ = owned_[0].get();
  const Stream second_ = owned_[1].get();
  Pool pool_{backend::make_backend(device_.space())};
};

TEST_P(Device, OnlyItsOwnStreamGetsABlockBeforeItsWorkIsDone) {
  test_cuda_hold_streams(1);
  const Address block = allocate_and_fill(4 * kMiB, first_);
  free_on(pool_, block, {first_});
  EXPECT_NE(allocate(4 * kMiB, second_), block);
  EXPECT_NE(allocate(4 * kMiB), block);
  EXPECT_EQ(allocate(4 * kMiB, first_), block);
  pool_.free(block);
  EXPECT_NE(allocate(4 * kMiB, second_), block) << "the first user's work is still queued";
  run(first_);
  EXPECT_EQ(allocate(4 * kMiB, second_), block);
}

TEST_P(Device, AThreadSleepsWhileAnotherIsInTheDriver) {
  const char* call = pool_.traits().mapped ? "cuMemCreate" : "cuMemAlloc";
  const auto sleeps = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  const uint64_t calls = test_cuda_calls(call);
  test_cuda_delay(call, 400);
  const std::jthread in_driver([&] { allocate(kMiB); });
  while (test_cuda_calls(call) == calls) std::this_thread::yield();
  const long before = sleeps();
  EXPECT_EQ(pool_.usage().used_blocks, 1);
  EXPECT_LT(sleeps() - before, 10);
}

TEST_P(Device, ARecordedStreamIsWaitedForToo) {
  test_cuda_hold_streams(1);
  const Address block = allocate_and_fill(4 * kMiB, first_);
  pool_.record_stream(block, Owner::kBuffer, second_);
  free_on(pool_, block, {first_});
  run(first_);
  EXPECT_NE(allocate(4 * kMiB, first_), block);
  run(second_);
  EXPECT_EQ(allocate(4 * kMiB, first_), block);
}

TEST_P(Device, ANewStreamWithAnOldHandleIsAnotherStream) {
  test_cuda_hold_streams(1);
  std::optional<OwnedStream> stream(device_);
  const Stream old = stream->get();
  const Address block = allocate_and_fill(4 * kMiB, old);
  free_on(pool_, block, {old});
  ASSERT_EQ(stream.emplace(device_).get(), old);
  EXPECT_NE(allocate(4 * kMiB, stream->get()), block);
}

// The model keeps an event of its own for each use, and checks every block that is handed out against them.
TEST_P(Device, RandomTrafficNeverSharesBytesBetweenStreams) {
  struct Use {
    Address address;
    uint64_t bytes;
    Stream stream;
    std::shared_ptr<backend::Event> end;
  };
  test_cuda_hold_streams(1);
  std::mt19937 random(7);
  std::vector<Use> live;
  std::vector<Use> unfinished;
  int early_reuses = 0;
  for (int step = 0; step < 1500; ++step) {
    const Stream stream = random() % 2 ? first_ : second_;
    const unsigned action = random() % 16;
    if (action < 5 && live.size() < 12) {
      const uint64_t bytes = 64 + random() % (kMiB << random() % 3);
      const Address address = allocate_and_fill(bytes, stream);
      std::erase_if(unfinished, [](const Use& use) { return use.end->done(); });
      for (const Use& use : unfinished) {
        if (address >= use.address + use.bytes || use.address >= address + bytes) continue;
        ASSERT_EQ(use.stream, stream) << "step " << step;
        ++early_reuses;
      }
      live.push_back({address, bytes, stream});
    } else if (action < 10 && !live.empty()) {
      std::swap(live[random() % live.size()], live.back());
      Use use = live.back();
      live.pop_back();
      const std::vector<Stream> users = action == 9 ? std::vector{first_, second_} : std::vector{use.stream};
      for (const Stream& user : users) {
        unfinished.push_back({use.address, use.bytes, user, std::make_shared<backend::Event>(user)});
      }
      free_on(pool_, use.address, users);
    } else if (action == 15) {
      random() % 8 ? pool_.sweep() : pool_.trim();
    } else {
      for (int count = 0; count < 3; ++count) test_cuda_step(GetParam(), stream.handle);
    }
  }
  EXPECT_GT(early_reuses, 0);
}

TEST_P(Device, ASteadyLoopMakesNoDriverAllocation) {
  const auto request = [&] {
    const Address wide = allocate_and_fill(30 * kMiB, first_);
    const Address kept = allocate_and_fill(3 * kMiB, second_);
    free_on(pool_, wide, {first_});
    first_.synchronize();
    const Address wider = allocate_and_fill(50 * kMiB, first_);
    free_on(pool_, allocate_and_fill(1000, first_), {first_});
    free_on(pool_, kept, {second_});
    free_on(pool_, wider, {first_});
    pool_.wait_for_streams();
    pool_.sweep();
  };
  test_cuda_hold_streams(1);
  for (int round = 0; round < 2; ++round) request();
  const uint64_t made = test_cuda_allocations() + test_cuda_calls("cuEventCreate");
  for (int round = 0; round < 50; ++round) request();
  EXPECT_EQ(test_cuda_allocations() + test_cuda_calls("cuEventCreate"), made);
}

TEST_P(Device, AnEmptiedPoolServesOneRequestOfItsWholeSize) {
  test_cuda_hold_streams(1);
  std::vector<Address> blocks;
  while (blocks.size() < kDeviceBytes / kMiB) blocks.push_back(pool_.allocate({kMiB, blocks.size() % 4 < 2}));
  EXPECT_TRUE(fails_with(Fault::kOutOfMemory, "0 B is free; the pool holds 256", [&] { allocate(1); }));
  std::ranges::shuffle(blocks, std::mt19937(1));
  for (const Address block : blocks) free_on(pool_, block, {block / kMiB % 2 ? first_ : second_});
  allocate(kDeviceBytes);
  EXPECT_EQ(test_cuda_used_bytes(GetParam()), kDeviceBytes);
}

TEST_P(Device, LoadsUnloadsAndLoadsAgainWhereOneModelFits) {
  const std::vector<uint64_t> models[] = {{100, 60, 50, 20}, {10, 220}, {2, 2, 110, 116}};
  for (int round = 0; round < 6; ++round) {
    std::vector<Address> blocks{allocate(12 * kMiB)};
    for (const uint64_t size : models[round % 3]) blocks.push_back(pool_.allocate({size * kMiB, /*long_lived=*/true}));
    EXPECT_TRUE(fails_with(Fault::kOutOfMemory, "wanted 100", [&] { allocate(100 * kMiB); }));
    EXPECT_EQ(test_cuda_used_bytes(GetParam()), pool_.usage().used_bytes);
    for (const Address block : blocks) pool_.free(block);
  }
}

TEST_P(Device, RetriesOnceAndLeaksNothingWhenTheDriverFails) {
  const bool mapped = pool_.traits().mapped;
  for (const char* call :
       mapped ? std::vector{"cuMemCreate", "cuMemMap", "cuMemSetAccess"} : std::vector{"cuMemAlloc"}) {
    const int successes = mapped && call != std::string("cuMemSetAccess") ? 2 : 0;
    test_cuda_fail(call, CUDA_ERROR_UNKNOWN, successes, 1);
    EXPECT_TRUE(fails_with(Fault::kDriver, "CUDA_ERROR_UNKNOWN", [&] { allocate(10 * kMiB); }));
    test_cuda_fail(call, CUDA_ERROR_OUT_OF_MEMORY, successes, 2);
    EXPECT_TRUE(fails_with(Fault::kOutOfMemory, "wanted 10", [&] { allocate(10 * kMiB); }));
    EXPECT_EQ(test_cuda_used_bytes(GetParam()), 0U);
    test_cuda_fail(call, CUDA_ERROR_OUT_OF_MEMORY, successes, 1);
    pool_.free(allocate(10 * kMiB));
    EXPECT_EQ(pool_.trim(), 10 * kMiB);
  }
}

TEST_P(Device, ServesMoreThan4GiB) {
  test_cuda_set_memory(GetParam(), 6 * kGiB);
  const Address block = allocate(5 * kGiB);
  backend::fill({device_.space(), block + 5 * kGiB - 1}, 1, 'x');
  char last = 0;
  EXPECT_TRUE(test_cuda_peek(&last, block + 5 * kGiB - 1, 1));
  EXPECT_EQ(last, 'x');
  test_cuda_set_memory(GetParam(), kDeviceBytes);
}

TEST_P(Device, KeepsAGraphsBlocksAndDoesNotBreakItsCapture) {
  CUcontext context = CudaDevice::Hold(device_).context();
  cuCtxPushCurrent(context);
  cuStreamBeginCapture(first_.handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
  const Address block = allocate(4 * kMiB, first_);
  free_on(pool_, allocate(4 * kMiB, second_), {second_});
  pool_.trim();
  CUgraph graph = nullptr;
  EXPECT_EQ(cuStreamEndCapture(first_.handle, &graph), CUDA_SUCCESS);
  cuCtxPopCurrent(&context);
  pool_.free(block);
  EXPECT_EQ(pool_.trim(), 0U);
  pool_.release_graph_blocks();
  EXPECT_EQ(pool_.trim(), 4 * kMiB);
}

INSTANTIATE_TEST_SUITE_P(Cuda, Device, testing::Values(0, 2));

TEST(Pools, ReleaseTheContextAndTakeItAgain) {
  Pool& pool = pool_for(Space::cuda(1));
  for (int round = 0; round < 2; ++round) {
    const Address block = pool.allocate({kMiB});
    EXPECT_TRUE(fails_with(Fault::kBusy, "1.0 MiB in 1 block", [] { release_context(1); }));
    test_cuda_hold_streams(1);
    free_on(pool, block, {Stream{&CudaDevice::get(1)}});
    release_context(1);
    EXPECT_EQ(test_cuda_context_references(1), 0);
    EXPECT_EQ(test_cuda_used_bytes(1), 0U);
    test_cuda_reset();
  }
}

TEST(Pools, ALostDeviceRefusesClearlyAndStillFrees) {
  in_new_process([] {
    Pool& pool = pool_for(Space::cuda(0));
    const Stream stream{&CudaDevice::get(0)};
    const Address block = pool.allocate({kMiB});
    test_cuda_fail("cuEventRecord", CUDA_ERROR_ILLEGAL_ADDRESS, 0, 1);
    free_on(pool, block, {stream});
    EXPECT_TRUE(fails_with(Fault::kDeviceLost, "cuda:0 was lost to CUDA_ERROR_ILLEGAL", [&] { pool.allocate({1}); }));
    EXPECT_EQ(pool.usage().used_blocks, 0U);
    release_context(0);
    EXPECT_NE(backend::list_devices()[0].problem, "");
    EXPECT_NE(pool_for(Space::cuda(1)).allocate({1}), 0U);
    EXPECT_NE(pool_for(Space::pinned()).allocate({1}), 0U);
  });
}

TEST(Pools, AForkedChildMakesNoDriverCall) {
  Pool pool(backend::make_backend(Space::cuda(0)));
  const Address block = pool.allocate({kMiB});
  const uint64_t violations = test_cuda_violations();
  if (fork() == 0) {
    const bool refused = fails_with(Fault::kForked, "forked", [&] { pool.allocate({1}); });
    pool.free(block);
    pool.trim();
    _exit(!refused || test_cuda_violations() != violations);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tenure::pool
