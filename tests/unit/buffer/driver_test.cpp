// What needs the test driver's controls: streams that stand still, small devices and faults.
#include <cuda.h>
#include <sys/wait.h>

#include <atomic>

#include "unit/buffer/support.hpp"
#include "unit/pool/support.hpp"

namespace tenure {
namespace {

using Driver = Buffers;

void* address_of(const Buffer& buffer, const Stream& stream = {}) {
  return buffer.lease(Side::kOwn, Access::kRead, stream).get();
}

// Another library's stream on cuda:0, and a capture on it.
class ForeignStream {
 public:
  explicit ForeignStream(unsigned flags) {
    cuDevicePrimaryCtxRetain(&context_, 0);
    cuCtxPushCurrent(context_);
    cuStreamCreate(&handle, flags);
  }
  ForeignStream(const ForeignStream&) = delete;
  ~ForeignStream() {
    cuStreamDestroy(handle);
    cuCtxPopCurrent(&context_);
    cuDevicePrimaryCtxRelease(0);
  }

  template <class Body>
  void capture(Body body) {
    CUgraph graph = nullptr;
    ASSERT_EQ(cuStreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    body();
    EXPECT_EQ(cuStreamEndCapture(handle, &graph), CUDA_SUCCESS);
  }

  CUstream handle = nullptr;

 private:
  CUcontext context_ = nullptr;
};

TEST_F(Driver, AStreamsLeaseEndsWithItsWorkAndNoOneGetsTheBlockSooner) {
  Stream stream(scope, kGpu);
  hold_streams(true);
  Buffer buffer = make(kGpu, kMega);
  void* address = address_of(buffer);
  buffer.fill(1, stream);
  EXPECT_REFUSED(buffer.collect(), TENURE_BUSY, "waiting for queued work");
  EXPECT_EQ(buffer.close(), CloseResult::kHeld);
  EXPECT_EQ(stream.close(), CloseResult::kReleased);
  EXPECT_NE(buffer.why().text().find("waiting for queued work"), std::string::npos);
  EXPECT_NE(address_of(make(kGpu, kMega)), address);
  EXPECT_EQ(scope.usage(kGpu).live_bytes, kMega);

  // With no further call, tenure's own threads notice.
  hold_streams(false);
  for (int naps = 0; naps < 10'000 && !buffer.is_destroyed(); ++naps) usleep(1000);
  EXPECT_TRUE(buffer.is_destroyed());
}

TEST_F(Driver, AnAdoptedObjectIsDestroyedAfterItsStreamsWork) {
  const Stream stream(scope, kGpu);
  hold_streams(true);
  std::atomic<bool> destroyed{false};
  Object model = scope.adopt(&destroyed, "model", [](std::atomic<bool>* flag) { *flag = true; });
  (void)lease(model, Side::kOwn, Access::kRead, stream);
  EXPECT_EQ(model.close(), CloseResult::kHeld);
  tenure_drain();
  EXPECT_FALSE(destroyed);
  test_cuda_run(0, stream.native());
  tenure_drain();
  EXPECT_TRUE(destroyed);
}

TEST_F(Driver, OnlyItsOwnStreamReusesABlockEarly) {
  const Stream own(scope, kGpu);
  const Stream other(scope, kGpu);
  hold_streams(true);
  const auto on = [&](const Stream& stream) {
    return Buffer(scope.allocate(kMega, {.space = kGpu, .stream = stream.handle()}));
  };
  Buffer first = on(own);
  void* address = address_of(first, own);
  first.fill('1', own);
  EXPECT_EQ(first.close(), CloseResult::kReleased);
  const Buffer elsewhere = on(other);
  EXPECT_NE(address_of(elsewhere, other), address);
  EXPECT_NE(address_of(make(kGpu, kMega)), address);

  const Buffer second = on(own);
  EXPECT_EQ(address_of(second, own), address);
  second.fill('2', other);
  test_cuda_run(0, other.native());
  own.synchronize();
  EXPECT_EQ(contents(second), std::string(kMega, '2'));
}

TEST_F(Driver, SteadyLoopsMakeNoDriverAllocationThoughTheStreamLags) {
  const Stream stream(scope, kGpu);
  const Workspace workspace(scope, "loop", {.space = kGpu, .stream = stream.handle()});
  const Buffer input = make(TENURE_PINNED, std::string(4096, 'i'));
  hold_streams(true);
  uint64_t allocations = 0;
  for (int cycle = 0; cycle < 50; ++cycle) {
    if (cycle == 2) allocations = test_cuda_allocations();
    const Buffer pooled = scope.allocate(3 * kMega, {.space = kGpu, .stream = stream.handle()});
    pooled.copy_from(input, stream);
    workspace.allocate(5 * kMega).copy_range(0, pooled, 0, 4096, stream);
    EXPECT_EQ(workspace.reset(), CloseResult::kReleased);
  }
  EXPECT_EQ(test_cuda_allocations(), allocations);

  // A call that does not follow the stream waits for the earlier cycles.
  const Buffer piece = workspace.allocate(4096);
  piece.fill('p');
  stream.synchronize();
  EXPECT_EQ(contents(piece), std::string(4096, 'p'));
}

TEST_F(Driver, OneStreamWaitsForAnother) {
  const Stream producer(scope, kGpu);
  const Stream consumer = Stream::wrap(scope, kGpu, nullptr);
  const Buffer device = make(kGpu, "old");
  const Buffer host = make(TENURE_PINNED, 3);
  hold_streams(true);
  device.fill('n', producer);
  consumer.wait_for(producer);
  host.copy_from(device, consumer);
  consumer.synchronize();
  EXPECT_EQ(contents(host), "nnn");
  EXPECT_REFUSED(Stream::wrap(scope, kGpu, CU_STREAM_PER_THREAD), TENURE_INVALID_ARGUMENT, "per-thread");
}

TEST_F(Driver, ExhaustionWaitsForPendingFreesAndThenReports) {
  const Stream stream(scope, kGpu);
  hold_streams(true);
  for (int load = 0; load < 3; ++load) make(kGpu, 200 * kMega).view(0, 1).fill(0, stream);
  const Buffer weights = scope.allocate(200 * kMega, {.name = "weights", .space = kGpu});
  const Buffer other = make(TENURE_HOST, 1024);
  EXPECT_REFUSED(make(kGpu, 100 * kMega), TENURE_OUT_OF_MEMORY, "out of cuda:0 memory: 100.0 MiB");
  const std::string report = tenure_last_error();
  for (const char* words :
       {"buffer \"weights\" (200.0 MiB on cuda:0", "host: 1.0 KiB in use", "cuda:0 has 56.0 MiB free"}) {
    EXPECT_NE(report.find(words), std::string::npos) << report;
  }
  EXPECT_REFUSED(make(kGpu, 100 * kMega, TENURE_MIRRORED), TENURE_OUT_OF_MEMORY);
  EXPECT_REFUSED(Workspace(scope, "loop", {.space = kGpu, .bytes = 100 * kMega}), TENURE_OUT_OF_MEMORY);
  EXPECT_EQ(scope.list().at(0).count, 3);
}

TEST_F(Driver, LoadUnloadAndLoadOnADeviceThatFitsOneModel) {
  for (const int device : {0, 2}) {
    for (int load = 0; load < 3; ++load) {
      Scope model(scope, "model");
      for (int layer = 0; layer < 6; ++layer) {
        model.allocate(40 * kMega, {.space = TENURE_CUDA(device), .flags = TENURE_LONG_LIVED}).detach();
      }
      model.unload();
      EXPECT_EQ(test_cuda_used_bytes(device), 0);
    }
  }
}

TEST_F(Driver, OffsetsPastFourGibibytesAreKept) {
  constexpr uint64_t kFar = 4096 * kMega + 5;
  test_cuda_set_memory(1, 2 * kFar);
  Scope::process().set_budget(TENURE_UNLIMITED);  // the pages stay untouched
  const Buffer host = make(TENURE_HOST, kFar + 4, TENURE_ZEROED);
  const Buffer device = make(TENURE_CUDA(1), kFar + 4);
  device.view(kFar, 4).fill('f');
  host.copy_range(kFar + 1, device, kFar, 2);
  EXPECT_EQ(contents(host.view(kFar, 4)) + contents(host.view(5, 4)), std::string("\0ff\0\0\0\0\0", 8));
}

TEST_F(Driver, AFailedCopyLosesNothingOfAMirror) {
  const Buffer mirror = make(kGpu, "old", TENURE_MIRRORED);
  std::memcpy(mirror.lease(Side::kHost).get(), "new", 3);
  test_cuda_fail("cuMemcpyHtoDAsync", CUDA_ERROR_UNKNOWN, 0, 2);
  EXPECT_REFUSED(mirror.write(0, "bad", 3), TENURE_DRIVER_ERROR, "could not copy memory");
  EXPECT_REFUSED(mirror.lease(), TENURE_DRIVER_ERROR);
  const Stream elsewhere(scope, TENURE_CUDA(1));
  EXPECT_REFUSED(mirror.fill(0, elsewhere), TENURE_INVALID_ARGUMENT, "the stream belongs to cuda:1");
  EXPECT_EQ(contents(behind(mirror.lease(), kGpu)), "new");
}

TEST_F(Driver, WithoutEventsALeaseWaitsAtItsRelease) {
  const Stream stream(scope, kGpu);
  const Buffer buffer = make(kGpu, "old");
  hold_streams(true);
  test_cuda_fail("cuEventRecord", CUDA_ERROR_UNKNOWN, 0, 2);
  buffer.fill('n', stream);
  (void)buffer.lease(Side::kOwn, Access::kRead, stream);
  EXPECT_EQ(contents(buffer), "nnn");
}

TEST_F(Driver, AStreamThatIsBeingCapturedIsRefused) {
  ForeignStream foreign(CU_STREAM_NON_BLOCKING);
  const Stream stream = Stream::wrap(scope, kGpu, foreign.handle);
  const Buffer buffer = make(kGpu, 64);
  const Workspace workspace(scope, "loop", {.space = kGpu, .stream = stream.handle()});
  workspace.allocate(64).detach();
  workspace.reset();
  foreign.capture([&] {
    EXPECT_REFUSED(buffer.fill(0, stream), TENURE_BUSY, "captured into a graph");
    EXPECT_REFUSED(workspace.allocate(64), TENURE_BUSY, "captured into a graph");
    EXPECT_REFUSED(workspace.reset(), TENURE_BUSY, "captured into a graph");
    buffer.fill(0);
  });
  workspace.allocate(64).fill(0, stream);
}

TEST_F(Driver, TheDefaultStreamIsLeftAloneWhileABlockingStreamIsCaptured) {
  ForeignStream foreign(CU_STREAM_DEFAULT);
  const Stream standard = Stream::wrap(scope, kGpu, nullptr);
  const Stream own(scope, kGpu);
  const Buffer buffer = make(kGpu, "old");
  Lease lease = buffer.lease(Side::kOwn, Access::kRead, standard);
  foreign.capture([&] {
    EXPECT_REFUSED(buffer.write(0, "new", 3), TENURE_BUSY, "would ruin the graph capture on cuda:0");
    EXPECT_REFUSED(buffer.fill(0), TENURE_BUSY, "would ruin");
    EXPECT_REFUSED(make(kGpu, 8, TENURE_ZEROED), TENURE_BUSY, "would ruin");
    EXPECT_REFUSED(buffer.fill(0, standard), TENURE_BUSY, "would ruin");
    lease.release();
    buffer.view(0, 1).fill('c', own);
    own.synchronize();
  });
  EXPECT_EQ(contents(buffer), "cld");
  release_graph_memory();
}

TEST_F(Driver, WhatAGraphMayUseIsKeptUntilItsMemoryIsReleased) {
  ForeignStream foreign(CU_STREAM_NON_BLOCKING);
  const Stream stream = Stream::wrap(scope, kGpu, foreign.handle);
  purge();
  const uint64_t used = test_cuda_used_bytes(0);
  Buffer leased = make(kGpu, 8 * kMega);
  Buffer ordered = scope.allocate(8 * kMega, {.space = kGpu, .stream = stream.handle()});
  Lease lease = leased.lease(Side::kOwn, Access::kReadWrite, stream);
  hold_streams(true);
  ordered.fill(1, stream);
  foreign.capture([&] {
    lease.release();
    ordered.close();
  });
  EXPECT_EQ(leased.close(), CloseResult::kHeld);
  purge();
  EXPECT_EQ(test_cuda_used_bytes(0), used + 16 * kMega);
  release_graph_memory();
  purge();
  EXPECT_TRUE(leased.is_destroyed());
  EXPECT_EQ(test_cuda_used_bytes(0), used);
}

TEST_F(Driver, AnotherDevicesStreamCannotBeWrapped) {
  const Stream stream(scope, TENURE_CUDA(1));
  EXPECT_REFUSED(Stream::wrap(scope, kGpu, stream.native()), TENURE_INVALID_ARGUMENT, "primary context of cuda:0");
}

TEST_F(Driver, ALeaseCanBeginAfterTheQueuedWorkOnItsBytes) {
  const Stream producer(scope, kGpu);
  const Stream consumer(scope, kGpu);
  const Buffer device = make(kGpu, "abcd");
  const Buffer host = make(TENURE_PINNED, "....");
  const auto after_work = [](const Buffer& buffer, const Stream& stream) {
    const tenure_lease_options options{
        .size = sizeof options, .stream = stream.handle(), .flags = TENURE_AFTER_QUEUED_WORK};
    return Lease(detail::filled<tenure_lease>(tenure_lease_with, buffer.handle(), &options));
  };
  hold_streams(true);
  device.view(2, 2).fill('x', producer);
  after_work(device.view(0, 2), {});
  EXPECT_EQ(contents(device), "abcd") << "other bytes are not waited for";
  after_work(device, consumer);
  host.copy_from(device, consumer);
  EXPECT_EQ(std::string(after_work(host, {}).get<char>(), 4), "abxx");
}

TEST(DriverFaults, AfterAnotherLibrarysResetNothingDanglingIsUsed) {
  for (const bool started_again : {false, true}) {
    in_new_process([=] {
      const auto reset = [=] {
        CUcontext context = nullptr;
        cuDevicePrimaryCtxReset(0);
        if (started_again) cuDevicePrimaryCtxRetain(&context, 0);
      };
      Scope scope("model");
      Buffer(scope.allocate(64, {.space = kGpu})).write(0, "leaves events behind", 20);
      purge();
      reset();
      // tenure had nothing there, so it starts afresh.
      const Stream stream(scope, kGpu);
      const Buffer buffer = scope.allocate(64, {.space = kGpu});
      buffer.write(0, "x", 1);
      scope.allocate(64, {.space = TENURE_PINNED}).close();
      reset();
      EXPECT_REFUSED(scope.allocate(64, {.space = TENURE_PINNED}), TENURE_DEVICE_LOST, "cuda:0 was reset");
      EXPECT_REFUSED(buffer.fill(0, stream), TENURE_DEVICE_LOST, "a reset of its context");
      scope.unload(std::chrono::seconds(20));
      scope = Scope("next");
      Buffer(scope.allocate(64, {.space = TENURE_PINNED})).fill(0);
      EXPECT_EQ(test_cuda_violations(), 0);
    });
  }
}

TEST(DriverFaults, ALostDeviceRefusesWorkAndStillCloses) {
  in_new_process([] {
    Scope scope("model");
    const Stream stream(scope, kGpu);
    const Buffer mirror = scope.allocate(64, {.space = kGpu, .flags = TENURE_MIRRORED});
    const Workspace workspace(scope, "loop", {.space = kGpu, .bytes = 4096, .stream = stream.handle()});
    test_cuda_hold_streams(1);
    mirror.fill(1, stream);
    workspace.allocate(64).fill(1, stream);
    test_cuda_lose_device(0, CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_REFUSED(stream.synchronize(), TENURE_DEVICE_LOST, "CUDA_ERROR_ILLEGAL_ADDRESS");
    EXPECT_REFUSED(mirror.lease(Side::kHost), TENURE_DEVICE_LOST);
    EXPECT_REFUSED(scope.allocate(64, {.space = kGpu}), TENURE_DEVICE_LOST);
    EXPECT_REFUSED(workspace.allocate(64), TENURE_DEVICE_LOST);
    EXPECT_EQ(workspace.reset(), CloseResult::kReleased);
    Buffer(scope.allocate(64, {.space = TENURE_CUDA(1)})).fill(1);
    scope.unload(std::chrono::seconds(20));
  });
}

#ifndef __SANITIZE_THREAD__  // which cannot start a thread after a fork
TEST_F(Driver, AForkedChildKeepsHostBuffersAndLeavesTheDeviceAlone) {
  const Stream stream(scope, kGpu);
  const Buffer host = make(TENURE_HOST, "host", TENURE_ENCODED);
  const Buffer mirror = make(kGpu, "device", TENURE_MIRRORED);
  const Buffer view = mirror.view(0, 2);
  const Workspace workspace(scope, "loop", {.bytes = 64});
  hold_streams(true);
  mirror.fill('d', stream);
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(contents(host), "host");
    workspace.allocate(64).fill(1);
    workspace.reset();
    EXPECT_REFUSED(contents(view), TENURE_FORKED);
    EXPECT_REFUSED(mirror.collect(), TENURE_FORKED);
    EXPECT_REFUSED(stream.synchronize(), TENURE_FORKED);
    EXPECT_REFUSED(make(kGpu, 1), TENURE_FORKED);
    EXPECT_REFUSED(make(TENURE_PINNED, 1), TENURE_FORKED);
    EXPECT_REFUSED(release_context(kGpu), TENURE_FORKED);
    scope.unload(std::chrono::seconds(20));
    _exit(HasFailure() || test_cuda_violations());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(contents(mirror), "dddddd");
}
#endif

}  // namespace
}  // namespace tenure
