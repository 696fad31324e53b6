// What a pool promises on every backend. It uses nothing of the test driver's, so it runs on a real GPU as it is.
#include <map>
#include <random>
#include <thread>

#include "backend/cuda_backends.hpp"
#include "backend/make_backend.hpp"
#include "backend/transfer.hpp"
#include "pool/pool.hpp"
#include "unit/pool/support.hpp"

namespace tenure::pool {
namespace {

using backend::CudaDevice;
using backend::Fault;
using backend::Location;

class Contract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
#ifdef TENURE_REAL_DRIVER
    try {
      CudaDevice::get(0);
    } catch (const backend::Error& error) {
      ASSERT_FALSE(std::getenv("TENURE_REQUIRE_GPU")) << error.what();
      GTEST_SKIP() << error.what();
    }
#endif
    pool_.emplace(make());
  }

  static std::unique_ptr<backend::Backend> make() {
    if (GetParam() == "host" || GetParam() == "pinned") return backend::make_backend(Space::parse(GetParam()));
    return backend::make_device_backend(CudaDevice::get(0), GetParam() == "mapped_device");
  }

  Location at(Address address) const { return {pool_->traits().space, address}; }
  Address allocate(uint64_t bytes) { return pool_->allocate({bytes}); }

  std::string read(Address address, uint64_t bytes) const {
    std::string contents(bytes, '?');
    backend::copy({Space::host(), backend::to_address(contents.data())}, at(address), bytes);
    return contents;
  }

  void write(Address address, const std::string& contents) const {
    backend::copy(at(address), {Space::host(), backend::to_address(contents.data())}, contents.size());
  }

  // Each block carries a mark at both ends, which any overlap or wrongly released page would spoil.
  void churn(unsigned seed, int steps) {
    std::mt19937_64 random(seed);
    std::vector<std::pair<Address, uint64_t>> live;
    const auto mark_of = [](Address address) { return std::string(reinterpret_cast<const char*>(&address), 8); };
    for (int step = 0; step < steps || !live.empty(); ++step) {
      if (step < steps && live.size() < 24 && (live.empty() || random() % 2)) {
        const uint64_t bytes = 16 + random() % (uint64_t{16} << random() % 19);
        const Address address = pool_->allocate({.bytes = bytes, .long_lived = random() % 8 == 0});
        for (const Address end : {address, address + bytes - 8}) write(end, mark_of(end));
        live.emplace_back(address, bytes);
      } else {
        std::swap(live[random() % live.size()], live.back());
        const auto [address, bytes] = live.back();
        for (const Address end : {address, address + bytes - 8}) ASSERT_EQ(read(end, 8), mark_of(end));
        pool_->free(address);
        live.pop_back();
      }
      if (step % 16 == 0) pool_->sweep();
      if (step % 200 == 0) pool_->trim();
    }
  }

  std::optional<Pool> pool_;
};

TEST_P(Contract, BlocksAreAlignedAndDistinctEvenWhenEmpty) {
  std::map<Address, uint64_t> blocks;
  for (const uint64_t bytes : {0, 0, 1, 63, 64, 65, 4096, 100'000, 3'000'000}) blocks[allocate(bytes)] = bytes;
  ASSERT_EQ(blocks.size(), 9U);
  Address end = 1;
  for (const auto& [address, bytes] : blocks) {
    EXPECT_EQ(address % (pool_->traits().space.on_device() ? 256 : 64), 0U);
    EXPECT_GE(address, end);
    end = address + bytes;
  }
}

TEST_P(Contract, HonoursALargerAlignment) {
  allocate(64);
  for (const uint64_t alignment : {1, 512, 4096, 2 << 20}) {
    EXPECT_EQ(pool_->allocate({.bytes = 100, .alignment = alignment}) % alignment, 0U);
  }
  EXPECT_TRUE(fails_with(Fault::kBadArgument, "power of two", [&] { pool_->allocate({.bytes = 1, .alignment = 96}); }));
}

TEST_P(Contract, FillsAndCopiesOnlyTheRangeAskedFor) {
  const Address first = allocate(8);
  const Address second = allocate(8);
  write(first, "abcdefgh");
  write(second, "--------");
  backend::fill(at(first + 2), 3, 'x');
  backend::copy(at(second + 1), at(first + 1), 5);
  EXPECT_EQ(read(first, 8), "abxxxfgh");
  EXPECT_EQ(read(second, 8), "-bxxxf--");
}

TEST_P(Contract, KeepsContentsThroughChurnAndEndsEmpty) {
  churn(1, 1500);
  EXPECT_EQ(pool_->usage().used_bytes, 0U);
  pool_->trim();
  EXPECT_EQ(pool_->usage().held_bytes, 0U);
}

TEST_P(Contract, ServesSeveralThreads) {
  {
    const std::jthread first([&] { churn(2, 400); });
    const std::jthread second([&] { churn(3, 400); });
  }
  EXPECT_EQ(pool_->usage().used_blocks, 0U);
}

TEST_P(Contract, FreedNeighboursMerge) {
  pool_->free(allocate(12 * kMiB));
  const uint64_t held = pool_->usage().held_bytes;
  const Address blocks[] = {allocate(4 * kMiB), allocate(4 * kMiB), allocate(3 * kMiB)};
  for (const int index : {0, 2, 1}) pool_->free(blocks[index]);
  EXPECT_EQ(allocate(12 * kMiB), blocks[0]);
  EXPECT_EQ(pool_->usage().peak_held_bytes, held);
}

TEST_P(Contract, LongLivedBlocksDoNotPinShortLivedMemory) {
  std::vector<Address> scratch;
  for (int layer = 0; layer < 8; ++layer) {
    scratch.push_back(allocate(3 * kMiB));
    pool_->allocate({.bytes = 1024, .long_lived = true});
  }
  for (const Address address : scratch) pool_->free(address);
  pool_->trim();
  EXPECT_LE(pool_->usage().held_bytes, pool_->traits().page_bytes);
}

TEST_P(Contract, GivesBackABurstUnderLightTraffic) {
  const Address kept = pool_->allocate({.bytes = 8, .long_lived = true});
  write(kept, "survivor");
  pool_->free(allocate(64 * kMiB));
  for (int tick = 0; tick < kIdleTicks; ++tick) pool_->sweep();
  EXPECT_GE(pool_->usage().held_bytes, 64 * kMiB) << "it went before its time";
  pool_->free(allocate(64 * kMiB));
  for (int tick = 0; tick <= kIdleTicks; ++tick) {
    const Address light = allocate(kMiB);
    pool_->sweep();
    pool_->free(light);
  }
  EXPECT_LE(pool_->usage().held_bytes, 2 * std::max(pool_->traits().group_bytes, 2 * kMiB));
  EXPECT_EQ(read(kept, 8), "survivor");
}

TEST_P(Contract, StopsSweepingOnceAllIsGivenBack) {
  pool_->free(allocate(5 * kMiB));
  for (int tick = 0; tick < kIdleTicks; ++tick) EXPECT_TRUE(pool_->sweep());
  EXPECT_FALSE(pool_->sweep());
  EXPECT_EQ(pool_->usage().held_bytes, 0U);
}

TEST_P(Contract, ReleasesStrandedPagesBeforeItGrows) {
  const Address first = allocate(64 * kMiB);
  allocate(4 * kMiB);
  pool_->free(first);
  allocate(96 * kMiB);
  EXPECT_LE(pool_->usage().peak_held_bytes, 100 * kMiB + 3 * std::max(pool_->traits().group_bytes, 2 * kMiB));
}

TEST_P(Contract, RefusesWhatIsNotALiveBlockOfItsOwner) {
  const Address block = allocate(4096);
  const Address freed = allocate(4096);
  pool_->free(freed);
  EXPECT_TRUE(fails_with(Fault::kAlreadyFreed, "already free", [&] { pool_->free(freed); }));
  EXPECT_TRUE(fails_with(Fault::kBadArgument, "256 B into a block", [&] { pool_->free(block + 256); }));
  EXPECT_TRUE(fails_with(Fault::kBadArgument, "another call", [&] { pool_->free(block, Owner::kMalloc); }));
  for (const Address foreign : {Address{0}, backend::to_address(&block), ~Address{0}}) {
    EXPECT_TRUE(fails_with(Fault::kBadArgument, "no block", [&] { pool_->free(foreign); }));
  }
  EXPECT_EQ(pool_->usage().used_blocks, 1U);
  EXPECT_EQ(pool_->free(block), pool_->rounded(4096));
}

TEST_P(Contract, RefusesAnImpossibleSizeAndGoesOn) {
  for (const uint64_t bytes : {uint64_t{1} << 45, uint64_t{1} << 46, uint64_t{1} << 63, ~uint64_t{0}}) {
    EXPECT_TRUE(fails_with(Fault::kOutOfMemory, "wanted " + format_size(bytes), [&] { allocate(bytes); }));
  }
  EXPECT_EQ(pool_->usage().held_bytes, 0U);
  EXPECT_NE(allocate(1), 0U);
}

TEST_P(Contract, TheCheckingModePoisonsAndQuarantines) {
  pool_.emplace(make(), Options{.checking = true});
  const Address block = allocate(8);
  write(block, "contents");
  pool_->free(block);
  EXPECT_NE(allocate(8), block);
  EXPECT_TRUE(fails_with(Fault::kAlreadyFreed, "already free", [&] { pool_->free(block); }));
  pool_->trim();
  ASSERT_EQ(allocate(8), block);
  EXPECT_EQ(read(block, 8), std::string(8, static_cast<char>(Pool::kPoison)));
}

// One stream copies out of a block that is freed at once; the other overwrites whatever it is given next.
TEST_P(Contract, AFreedBlockIsSafeUntilItsStreamIsDone) {
  constexpr uint64_t kBytes = 4 * kMiB;
  const backend::OwnedStream streams[] = {backend::OwnedStream(CudaDevice::get(0)),
                                          backend::OwnedStream(CudaDevice::get(0))};
  Pool results(backend::make_backend(Space::cuda(0)));
  std::vector<Address> copies;
  for (uint8_t round = 0; round < 12; ++round) {
    const Stream stream = streams[round % 2].get();
    const Address block = pool_->allocate({.bytes = kBytes, .stream = stream});
    copies.push_back(results.allocate({kBytes}));
    backend::fill(at(block), kBytes, round, stream);
    backend::copy({Space::cuda(0), copies.back()}, at(block), kBytes, stream);
    pool_->free(block, Owner::kBuffer, {&stream, 1});
  }
  pool_->wait_for_streams();
  for (uint8_t round = 0; const Address copy : copies) {
    std::string contents(kBytes, '?');
    backend::copy({Space::host(), backend::to_address(contents.data())}, {Space::cuda(0), copy}, kBytes);
    EXPECT_TRUE(contents == std::string(kBytes, static_cast<char>(round++)));
  }
  pool_->trim();
  EXPECT_EQ(pool_->usage().held_bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Backend, Contract, testing::Values("host", "pinned", "mapped_device", "plain_device"),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace tenure::pool
