// Seeded calls from many threads, on tenure's real threads, against the fakes' own books.
#include <gtest/gtest.h>

#include <future>

#include "residency/models.hpp"
#include "unit/residency/simulation.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;

constexpr const char* kNames[] = {"a", "b", "c", "d", "e", "f"};
constexpr int64_t kSize = 30 * kM;

class Races : public testing::TestWithParam<uint32_t> {
 protected:
  void add_version(const char* name, bool replaces) {
    const std::lock_guard lock(mutex_);
    add(set_, name, fakes_.emplace_back(used_, kSize).recipe(kSize), replaces);
  }

  void lease_and_use(std::mt19937& random) {
    const std::array names{kNames[std::min(random() % 6, random() % 6)], kNames[random() % 6]};
    const std::span wanted = std::span(names).first(random() % 4 ? 1 : 2);
    std::array<void*, 2> objects{};
    std::promise<void> decided;
    const bool is_told = random() % 2;
    const auto tell = [](void* promise) {
      std::promise<void>(std::move(*static_cast<std::promise<void>*>(promise))).set_value();
    };
    const std::future<void> told = decided.get_future();
    LeaseId lease{};
    if (!request(set_, wanted, {1h, {}, is_told ? +tell : nullptr, &decided}, lease, objects.data())) {
      const bool gives_up = random() % 8 == 0;
      if (gives_up) {
        EXPECT_TRUE(release(lease));
      }
      if (is_told) told.wait();
      if (gives_up) return;
      ASSERT_TRUE(await(lease, 1h, objects.data()));
    }
    for (void* object : std::span(objects).first(wanted.size())) {
      FakeModel& model = *static_cast<FakeModel*>(object);
      ++model.users;
      std::this_thread::yield();
      EXPECT_EQ(model.copies, 1);
      EXPECT_LE(used_, kBudget);
      --model.users;
    }
    EXPECT_TRUE(release(lease));
    EXPECT_FALSE(release(lease));
    ++leases_;
  }

  void act(std::mt19937& random) {
    const char* name = kNames[random() % 6];
    const auto choice = random() % 40;
    if (choice == 0) return add_version(name, true);
    if (choice == 1) return pin(set_, "a", random() % 2);
    if (choice == 2) return unload(set_, name, 1h);
    if (choice == 3) return void(why(set_));
    if (choice != 4) return lease_and_use(random);
    record::Snapshot snapshot;
    snapshot_source().contribute(snapshot);
    EXPECT_LE(stats(set_, std::nullopt, Space::kHost).live_bytes, uint64_t{kBudget});
  }

  static constexpr int64_t kBudget = 100 * kM;

  // A closed set keeps its gauge.
  static inline std::atomic<int64_t> used_ = 0;
  std::atomic<int> leases_ = 0;
  std::mutex mutex_;
  std::deque<FakeModel> fakes_;
  const SetId set_ = create("", {.limit = Amounts(kBudget)}, std::make_unique<FakeGauge>(used_));
};

TEST_P(Races, NoLeasedModelIsUnloadedAndTheBudgetHolds) {
  for (const char* name : kNames) add_version(name, false);
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (uint32_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([this, seed = GetParam() * 100 + thread] {
      std::mt19937 random(seed);
      for (int step = 0; step < 200; ++step) EXPECT_NO_THROW(act(random));
    });
  }
  threads.clear();
  EXPECT_GT(leases_, 1000);
  EXPECT_GT(stats(set_, std::nullopt, Space::kHost).evictions, 20U);
  EXPECT_EQ(close(set_), TENURE_RELEASED);
  EXPECT_EQ(used_, 0);
  for (const FakeModel& fake : fakes_) EXPECT_EQ(std::pair(+fake.faults, +fake.forgotten), std::pair(0, 1));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Races, testing::Values(1, 2, 3));

}  // namespace
}  // namespace tenure::residency
