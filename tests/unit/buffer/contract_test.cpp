// What libtenure.so promises about buffers. It runs on the test driver and, as it is, on a real GPU.
#include <tenure/pool.h>

#include <thread>
#include <vector>

#include "unit/buffer/mirror_model.hpp"

namespace tenure {
namespace {

// Host, pinned and up to three devices.
std::vector<tenure_space> spaces() {
  std::vector<tenure_space> all;
  for (tenure_space space = 0; space < TENURE_CUDA(std::min(device_count(), 3U)); ++space) all.push_back(space);
  return all;
}

TEST_F(Buffers, AreZeroedAlignedAndChargedInEverySpace) {
  for (const tenure_space space : spaces()) {
    for (const uint64_t bytes : {uint64_t{0}, uint64_t{1}, uint64_t{4096}, uint64_t{70'001}}) {
      make(space, bytes).fill(0xff);
      const Buffer zeros = scope.allocate(bytes, {.space = space, .zeroed = true});
      EXPECT_EQ(contents(zeros), std::string(bytes, 0));
      EXPECT_EQ(scope.usage(space).live_bytes, bytes);
      const Object aligned = scope.allocate(bytes, {.space = space, .alignment = 8192});
      EXPECT_EQ(reinterpret_cast<uintptr_t>(aligned.lease().get()) % 8192, 0);
    }
    EXPECT_EQ(scope.usage(space).live_bytes, 0);
  }
}

TEST_F(Buffers, ALargeReusedHostBlockIsZeroed) {
  const Buffer before = make(TENURE_HOST, std::string(5000, 'b'));
  make(TENURE_HOST, 33 * kMega).fill(0xff);
  EXPECT_EQ(contents(make(TENURE_HOST, 33 * kMega, TENURE_ZEROED)).find_first_not_of('\0'), std::string::npos);
  EXPECT_EQ(contents(before), std::string(5000, 'b'));
}

TEST_F(Buffers, CopyBetweenAnyTwoSpacesAndKinds) {
  for (const tenure_space from : spaces()) {
    for (const tenure_space to : spaces()) {
      const Stream stream(scope, std::max({from, to, kGpu}));
      const Stream none;
      for (const Stream* on : {&none, &stream}) {
        const Buffer plain = make(from, "abcdef");
        const Buffer packed = make(from, "xyz-----", TENURE_ENCODED);
        packed.set_encoding(3, 300, 7);
        const auto copied = [&](const Buffer& source, uint32_t flags) {
          Buffer target = make(to, "........", flags);
          if (flags) target.set_encoding(1, 9, 9);
          target.copy_from(source, *on);
          stream.synchronize();
          const tenure_buffer_info info = target.info();
          return contents(target) + " " + std::to_string(info.decoded_bytes) + " " + std::to_string(info.encoding);
        };
        EXPECT_EQ(copied(plain, 0), "abcdef.. 0 0");
        EXPECT_EQ(copied(packed, 0), "xyz..... 0 0");
        EXPECT_EQ(copied(plain, TENURE_ENCODED), "abcdef 0 0");
        EXPECT_EQ(copied(packed, TENURE_ENCODED), "xyz 300 7");
      }
    }
  }
}

TEST_F(Buffers, AnEncodedBufferIsReadToItsLengthAndWrittenToItsCapacity) {
  const Buffer packed = make(TENURE_HOST, "abcdef", TENURE_ENCODED);
  packed.set_encoding(2);
  EXPECT_EQ(packed.lease(Access::kRead).bytes(), 2);
  EXPECT_EQ(packed.lease().bytes(), 6);
  packed.fill('z');
  EXPECT_REFUSED(packed.view(0, 3), TENURE_OUT_OF_RANGE);
  EXPECT_REFUSED(packed.set_encoding(7), TENURE_OUT_OF_RANGE);
  EXPECT_REFUSED(packed.copy_from(make(kGpu, 7)), TENURE_OUT_OF_RANGE);
  EXPECT_EQ(contents(packed), "zz");
  packed.set_encoding(6);
  EXPECT_EQ(contents(packed), "zzcdef");
  EXPECT_REFUSED(make(TENURE_HOST, 8).set_encoding(1), TENURE_WRONG_KIND, "not an encoded buffer");
}

TEST_F(Buffers, AViewFillsOnlyItsRangeAndKeepsItsBase) {
  for (const tenure_space space : spaces()) {
    Buffer base = make(space, "0123456789");
    Buffer outer = base.view(2, 6);
    const Buffer inner = outer.view(1, 2);
    outer.fill('a');
    inner.fill('b');
    EXPECT_EQ(contents(base), "01abbaaa89");
    EXPECT_EQ(inner.lease().get<char>(), base.lease().get<char>() + 3);
    EXPECT_EQ(inner.lease().bytes(), 2);
    EXPECT_EQ(base.close(), CloseResult::kHeld);
    EXPECT_EQ(outer.close(), CloseResult::kHeld);
    EXPECT_EQ(contents(inner), "bb");
    EXPECT_EQ(scope.usage(space).live_bytes, 10);
  }
}

TEST_F(Buffers, ARangeOutOfBoundsWritesNothing) {
  for (const tenure_space space : spaces()) {
    const Buffer buffer = make(space, "abcd");
    const Buffer larger = make(TENURE_HOST, "vwxyz");
    char byte = 0;
    for (const auto& range : {std::pair<uint64_t, uint64_t>{0, 5}, {4, 1}, {5, 0}, {UINT64_MAX, 2}, {2, UINT64_MAX}}) {
      EXPECT_REFUSED(buffer.view(range.first, range.second), TENURE_OUT_OF_RANGE, "buffer has 4 bytes");
      EXPECT_REFUSED(buffer.read(range.first, &byte, range.second), TENURE_OUT_OF_RANGE);
      EXPECT_REFUSED(buffer.write(range.first, &byte, range.second), TENURE_OUT_OF_RANGE);
      EXPECT_REFUSED(buffer.copy_range(range.first, larger, 0, range.second), TENURE_OUT_OF_RANGE);
      EXPECT_REFUSED(larger.copy_range(0, buffer, range.first, range.second), TENURE_OUT_OF_RANGE);
    }
    EXPECT_REFUSED(buffer.copy_from(larger), TENURE_OUT_OF_RANGE, "cannot write 5 bytes at offset 0");
    buffer.copy_from(buffer);
    EXPECT_EQ(contents(buffer) + contents(larger) + contents(buffer.view(4, 0)), "abcdvwxyz");
  }
}

TEST_F(Buffers, WrongArgumentsAreNamed) {
  int model = 0;
  const Object adopted = scope.adopt(&model, "model", [](int*) {}, {.bytes = 4096});
  const Buffer host = make(TENURE_HOST, "abcdef");
  const Buffer device = make(kGpu, "abcdef");
  EXPECT_TRUE(refused(tenure_fill(adopted.handle(), 0, 0), TENURE_WRONG_KIND, "model is not a buffer"));
  EXPECT_TRUE(refused(tenure_fill(scope.reserve(64).handle(), 0, 0), TENURE_WRONG_KIND, "not a buffer"));
  EXPECT_TRUE(refused(tenure_fill(host.handle(), 0, device.handle()), TENURE_WRONG_KIND, "not a stream"));
  EXPECT_TRUE(refused(tenure_workspace_reset(scope.handle()), TENURE_WRONG_KIND, "not a workspace"));
  EXPECT_TRUE(refused(tenure_buffer_inspect(host.handle(), nullptr), TENURE_INVALID_ARGUMENT, "is null"));
  EXPECT_REFUSED(host.read(0, nullptr, 1), TENURE_INVALID_ARGUMENT, "null");
  EXPECT_REFUSED(device.lease(Side::kHost), TENURE_INVALID_ARGUMENT, "has no host side");
  EXPECT_REFUSED(host.lease(Side::kDevice), TENURE_INVALID_ARGUMENT, "has no device side");
  EXPECT_REFUSED(device.copy_range(1, device, 0, 3), TENURE_INVALID_ARGUMENT, "overlap");
  EXPECT_REFUSED(make(TENURE_HOST, 1, TENURE_MIRRORED), TENURE_INVALID_ARGUMENT, "must be a CUDA device");
  EXPECT_REFUSED(make(kGpu, 1, TENURE_IS_VIEW), TENURE_INVALID_ARGUMENT, "unknown flag");
  EXPECT_REFUSED(make(TENURE_CUDA(63), 1), TENURE_UNAVAILABLE, "there is no cuda:63");
  EXPECT_REFUSED(make(TENURE_CUDA(63), 1, TENURE_MIRRORED), TENURE_UNAVAILABLE, "there is no cuda:63");
  EXPECT_REFUSED(figures(TENURE_CUDA(63)), TENURE_UNAVAILABLE);
  EXPECT_REFUSED(Stream(scope, TENURE_PINNED), TENURE_INVALID_ARGUMENT, "needs a CUDA device");
  EXPECT_REFUSED(traffic(kGpu, 5), TENURE_INVALID_ARGUMENT, "direction");
  EXPECT_EQ(scope.list().at(0).count, 3);
  host.copy_range(1, host, 0, 3);
  EXPECT_EQ(contents(host) + contents(device), "aabcefabcdef");
}

TEST_F(Buffers, TenureFreeRefusesABuffersAddress) {
  for (const uint64_t bytes : {64U, 65536U}) {
    const Buffer buffer = make(TENURE_HOST, std::string(bytes, 'a'));
    tenure_free(buffer.lease().get());
    EXPECT_NE(std::string(tenure_last_error()).find("ignored a pointer"), std::string::npos);
    make(TENURE_HOST, bytes).fill('b');
    EXPECT_EQ(contents(buffer), std::string(bytes, 'a'));
  }
}

TEST_F(Buffers, WrappedMemoryIsGivenBackAfterItsLastView) {
  char text[] = "abcd";
  const tenure_adopt_options options{.size = sizeof options, .bytes = 4};
  const auto spoil = [](void* address, void*) { return *static_cast<char*>(address) = 0, 0; };
  tenure_handle made = 0;
  check(tenure_wrap(scope.handle(), text, spoil, &options, &made));
  Buffer wrapped = Object::own(made);
  EXPECT_EQ(wrapped.collect(), 0);
  Buffer view = wrapped.view(1, 2);
  wrapped.close();
  view.fill('-');
  EXPECT_STREQ(text, "a--d");
  view.close();
  EXPECT_STREQ(text, "");
}

TEST_F(Buffers, AMirrorMakesExactlyTheCopiesThatItNeeds) {
  hold_streams(true);
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    MirrorModel(scope, seed, [&](const Lease& lease, tenure_space space) { return behind(lease, space); }).run(100);
  }
}

TEST_F(Buffers, AMirrorsHostSideIsChargedWhenFirstUsed) {
  Scope model(scope, "model");
  Buffer mirror = model.allocate(4096, {.space = kGpu, .zeroed = true, .flags = TENURE_MIRRORED});
  model.seal();
  model.set_budget(4095);
  EXPECT_REFUSED(mirror.lease(Side::kHost), TENURE_OVER_BUDGET, "out of host memory");
  EXPECT_EQ(mirror.info().flags, TENURE_MIRRORED | TENURE_DEVICE_IS_CURRENT);
  mirror.move_to(scope);
  Buffer view = mirror.view(8, 8);
  mirror.close();
  EXPECT_EQ(scope.usage().live_bytes, 0);
  EXPECT_EQ(*view.lease(Side::kHost, Access::kRead).get<uint64_t>(), 0);
  EXPECT_EQ(scope.usage().live_bytes, 4096);
  view.write(0, nullptr, 0);
  EXPECT_TRUE(view.info().flags & TENURE_DEVICE_IS_CURRENT);
  EXPECT_EQ(model.usage().live_bytes, 0);
  view.close();
  EXPECT_EQ(scope.usage().live_count + scope.usage(kGpu).live_count, 0);
}

TEST_F(Buffers, CollectFreesTheMemoryAndKeepsTheHandle) {
  for (const tenure_space space : spaces()) {
    for (const uint64_t bytes : {uint64_t{512}, kMega}) {
      const uint64_t before = figures(space).general_bytes;
      const Buffer buffer = scope.allocate(bytes, {.name = "weights", .space = space});
      Buffer view = buffer.view(0, 4, "head");
      EXPECT_EQ(view.collect(), 0);
      view.fill(1);
      EXPECT_REFUSED(buffer.collect(), TENURE_BUSY, "retained by view \"head\"");
      view.close();
      Lease lease = buffer.lease();
      EXPECT_REFUSED(buffer.collect(), TENURE_BUSY, "held by a lease");
      lease.release();
      EXPECT_EQ(buffer.collect(), bytes);
      EXPECT_EQ(buffer.collect(), 0);
      EXPECT_TRUE(buffer.is_open());
      EXPECT_EQ(scope.usage(space).live_bytes, 0);
      EXPECT_LE(figures(space).general_bytes, before);  // an idle cache may have gone meanwhile
      EXPECT_REFUSED(buffer.lease(), TENURE_COLLECTED);
      EXPECT_REFUSED(buffer.view(0, 1).fill(0), TENURE_COLLECTED);
      scope.set_budget(bytes - 1, space);
      EXPECT_REFUSED(buffer.restore(), TENURE_OVER_BUDGET);
      scope.set_budget(bytes, space);
      buffer.restore();
      buffer.fill('r');
      EXPECT_EQ(contents(buffer), std::string(bytes, 'r'));
      scope.set_budget(TENURE_UNLIMITED, space);
    }
  }
}

TEST_F(Buffers, FiguresSplitADevicesMemoryAndPurgeEmptiesItsCache) {
  // Whole pages, which have 16 MiB on a large device: the rest of one that is in use cannot be purged.
  const Buffer general = make(kGpu, 16 * kMega);
  const Workspace workspace(scope, "loop", {.space = kGpu, .bytes = 32 * kMega});
  make(kGpu, 16 * kMega);
  const tenure_space_figures found = figures(kGpu);
  // A memory tool's guard bytes count too.
  EXPECT_EQ(found.general_bytes / kMega, 16);
  EXPECT_EQ(found.workspace_bytes / kMega, 32);
  EXPECT_GE(found.cached_bytes, 16 * kMega);
  EXPECT_EQ(purge(kGpu), found.cached_bytes);
  EXPECT_EQ(figures(kGpu).cached_bytes, 0);
}

TEST_F(Buffers, TrafficIsCountedByDeviceAndDirection) {
  const Buffer host = make(TENURE_PINNED, 2 * kMega, TENURE_ZEROED);
  const Buffer device = make(kGpu, 4 * kMega);
  const Stream stream(scope, kGpu);
  const auto check_copy = [](tenure_space space, uint32_t direction, uint64_t bytes, const auto& copy) {
    const tenure_traffic before = traffic(space, direction);
    copy();
    const tenure_traffic after = traffic(space, direction);
    EXPECT_EQ(after.copies - before.copies, 1);
    EXPECT_EQ(after.bytes - before.bytes, bytes);
    EXPECT_GT(after.nanoseconds, before.nanoseconds);
    const double rate = 1e9 * static_cast<double>(after.bytes) / static_cast<double>(after.nanoseconds);
    EXPECT_NEAR(static_cast<double>(after.bytes_per_second), rate, 2);
  };
  check_copy(kGpu, TENURE_TO_DEVICE, 2 * kMega, [&] { device.copy_from(host, stream), stream.synchronize(); });
  check_copy(kGpu, TENURE_TO_HOST, kMega, [&] { host.copy_range(0, device, 0, kMega); });
  check_copy(kGpu, TENURE_WITHIN_DEVICE, kMega, [&] { device.copy_range(kMega, device, 0, kMega); });
  if (device_count() < 2) return;
  const Buffer peer = make(TENURE_CUDA(1), 4 * kMega);
  check_copy(kGpu, TENURE_TO_PEER, 4 * kMega, [&] { peer.copy_from(device); });
  check_copy(TENURE_CUDA(1), TENURE_FROM_PEER, 4 * kMega, [&] { peer.copy_from(device); });
}

TEST_F(Buffers, TheContextIsReleasedOnlyWhenNothingNeedsIt) {
  const Buffer host = make(TENURE_HOST, 3, TENURE_ENCODED);
  for (int round = 0; round < 2; ++round) {
    Buffer buffer = make(kGpu, "abc");
    Stream stream(scope, kGpu);
    hold_streams(true);
    EXPECT_REFUSED(release_context(kGpu), TENURE_BUSY, "1 block");
    EXPECT_EQ(contents(buffer), "abc");
    host.copy_from(buffer, stream);
    buffer.close();
    stream.close();
    release_context(kGpu);
    EXPECT_EQ(figures(kGpu).cached_bytes + figures(kGpu).general_bytes, 0);
#ifndef TENURE_REAL_DRIVER
    EXPECT_EQ(test_cuda_context_references(0), 0);
#endif
  }
}

TEST_F(Buffers, AWorkspaceLearnsItsSizeAndRefusesEarlierHandles) {
  for (const tenure_space space : spaces()) {
    const Workspace workspace(scope, "loop", {.space = space, .overflow = Overflow::kFail});
    void* address = nullptr;
    for (uint64_t cycle = 0; cycle < 4; ++cycle) {
      const Buffer first = workspace.allocate(1024);
      const Buffer second = workspace.allocate(2048, {.space = space, .zeroed = true});
      const Scope inner(workspace, "inner");
      first.fill('a');
      EXPECT_EQ(contents(first) + contents(second), std::string(1024, 'a') + std::string(2048, 0));
      second.fill('b');
      EXPECT_EQ(workspace.info().spilled_bytes, cycle ? 0 : 3072);
      EXPECT_EQ(workspace.usage(space).live_bytes, 3072);
      if (cycle > 1) {
        EXPECT_EQ(first.lease().get(), address);
        EXPECT_REFUSED(workspace.allocate(1), TENURE_OUT_OF_MEMORY, "workspace \"loop\", which is set to fail");
      }
      address = first.lease().get();
      EXPECT_EQ(workspace.reset(), CloseResult::kReleased);
      EXPECT_EQ(workspace.info().cycles, cycle + 1);
      EXPECT_REFUSED(first.fill(0), TENURE_CLOSED);
      EXPECT_TRUE(inner.is_destroyed());
    }
  }
}

TEST_F(Buffers, AWorkspaceSpillsOrGrowsAndShrinksAgain) {
  for (const Overflow overflow : {Overflow::kSpill, Overflow::kGrow}) {
    const Workspace workspace(scope, "loop", {.bytes = 1024, .overflow = overflow});
    const auto cycle = [&](uint64_t bytes) {
      workspace.allocate(bytes).fill(1);
      const uint64_t spilled = workspace.info().spilled_bytes;
      workspace.reset();
      return spilled;
    };
    EXPECT_EQ(cycle(8192), 8192);
    EXPECT_EQ(cycle(8192), overflow == Overflow::kSpill ? 8192 : 0);
    for (int light = 0; light < 32; ++light) EXPECT_EQ(cycle(64), 0);
    EXPECT_EQ(workspace.info().capacity_bytes, 1024);
    EXPECT_EQ(workspace.info().peak_bytes, 8192);
  }
}

TEST_F(Buffers, AWorkspaceOutlivesRequestsThatItsBudgetRefuses) {
  const Workspace workspace(scope, "loop");
  workspace.set_budget(4096);
  for (int cycle = 0; cycle < 3; ++cycle) {
    // One at a time they fit the budget, but a block for all of them does not.
    for (int buffer = 0; buffer < 3; ++buffer) workspace.allocate(4096).fill(1);
    EXPECT_REFUSED(workspace.allocate(kMega), TENURE_OVER_BUDGET);
    EXPECT_EQ(workspace.info().peak_bytes, 3 * 4096);
    workspace.reset();
  }
  // A refusal is not remembered for good.
  workspace.set_budget(kMega);
  for (int cycle = 0; cycle < 1024; ++cycle) {
    workspace.allocate(3 * 4096UL).detach();
    workspace.reset();
  }
  EXPECT_EQ(workspace.info().capacity_bytes, 3 * 4096);
}

TEST_F(Buffers, ABufferThatOutlivesItsCycleKeepsItsBytes) {
  const Workspace workspace(scope, "loop", {.bytes = 1024});
  const Buffer leased = workspace.allocate(4);
  leased.fill('a');
  Lease lease = leased.lease();
  EXPECT_EQ(workspace.reset(), CloseResult::kHeld);
  Buffer moved = workspace.allocate(4);
  moved.fill('b');
  moved.move_to(scope);
  EXPECT_EQ(workspace.reset(), CloseResult::kHeld);
  workspace.allocate(1024).fill('c');
  EXPECT_EQ(std::string(lease.get<char>(), 4) + contents(moved), "aaaabbbb");
  EXPECT_EQ(scope.usage().live_bytes, 3 * 1024);
  lease.release();
  moved.close();
  EXPECT_EQ(scope.usage().live_bytes, 1024);
}

TEST_F(Buffers, ThreadsShareAMirrorAWorkspaceAndAStream) {
  const Buffer mirror = make(kGpu, std::string(256, 'a'), TENURE_MIRRORED);
  const Workspace workspace(scope, "loop", {.space = kGpu});
  const Stream stream(scope, kGpu);
  const auto work = [&](char mark) {
    for (int step = 0; step < 300; ++step) {
      const tenure_status status = status_of([&] {
        if (step % 7 == 0) workspace.reset();
        const Buffer piece = workspace.allocate(256);
        piece.fill(static_cast<uint8_t>(mark), stream);
        stream.synchronize();
        EXPECT_EQ(contents(piece), std::string(256, mark));
        if (step % 3 == 0) (void)mirror.lease(Side::kDevice, Access::kReadWrite, stream);
        EXPECT_EQ(mirror.lease(Side::kHost, Access::kRead).get<char>()[255], 'a');
      });
      EXPECT_TRUE(status == TENURE_OK || status == TENURE_CLOSED || status == TENURE_BUSY) << tenure_last_error();
    }
  };
  const std::jthread threads[] = {std::jthread(work, 'x'), std::jthread(work, 'y'), std::jthread(work, 'z')};
}

}  // namespace
}  // namespace tenure
