#include <gmock/gmock.h>

#include <map>
#include <set>

#include "base/error.hpp"
#include "unit/residency/simulation.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;
using enum Request::State;
using testing::HasSubstr;

// Random calls, against the fakes' own books.
class RandomWalk {
 public:
  explicit RandomWalk(uint32_t seed) : random_(seed) {
    for (int count = 0; count < kModels; ++count) add(std::to_string(count), false);
  }

  void run() {
    for (int step = 0; step < 400 && !testing::Test::HasFailure(); ++step) {
      act();
      take_answers();
      check();
    }
    // With nothing in the way, everybody is answered.
    for (FakeModel& fake : simulation_.fakes) fake.let_go();
    for (int round = 0; round < 2000 && !simulation_.requests.empty(); ++round) {
      while (!held_.empty()) release(*held_.begin());
      simulation_.wait(60ms);
      take_answers();
    }
    EXPECT_TRUE(simulation_.requests.empty());
    simulation_.set.close(simulation_.now);
    simulation_.wait(0ms);
    EXPECT_EQ(simulation_.used, 100 * kM);
    EXPECT_FALSE(simulation_.set.charged().any());
    for (const FakeModel& fake : simulation_.fakes)
      EXPECT_EQ(std::pair(+fake.faults, +fake.forgotten), std::pair(0, 1));
  }

  int granted = 0, refused = 0;

 private:
  static constexpr int kModels = 7;
  static constexpr int64_t kBudget = 100 * kM;

  size_t below(size_t count) { return random_() % count; }
  std::string some_name() { return std::to_string(below(kModels)); }

  void add(const std::string& name, bool replaces) {
    const auto size = static_cast<int64_t>(8 + below(50)) * kM;
    current_[name] = &simulation_.add(name, size, size, replaces);
    if (below(4) == 0) simulation_.set.find(name).current->recipe.idle_timeout = 300ms;
  }

  void act() {
    const size_t choice = below(100);
    if (choice < 25) {
      std::vector<std::string> names(below(5) ? 1 : 2);
      for (std::string& name : names) name = some_name();
      simulation_.ask(names, below(3) ? 1h : 200ms * Duration::rep(below(10)));
    } else if (choice < 55) {
      if (!held_.empty()) release(*std::next(held_.begin(), static_cast<ptrdiff_t>(below(held_.size()))));
    } else if (choice < 85) {
      if (simulation_.job) work();
    } else if (choice < 90) {
      simulation_.now += 100ms * Duration::rep(below(8));
    } else if (choice < 92) {
      add(some_name(), true);
    } else if (choice < 94) {
      simulation_.set.find(some_name()).current->recipe.pinned = below(3) == 0;
    } else if (choice < 95) {
      simulation_.ask({some_name()}, 100ms, true);
    } else if (choice < 97) {
      current_[some_name()]->fails = below(3) == 0;
    } else if (choice < 99) {
      FakeModel& fake = simulation_.fakes[below(simulation_.fakes.size())];
      below(2) ? fake.let_go() : void(fake.is_kept = true);
    } else if (!simulation_.set.waiting.empty()) {
      simulation_.end(*simulation_.set.waiting[below(simulation_.set.waiting.size())]);
    }
    take_answers();
    simulation_.advance();
  }

  void work() {
    const Job& job = *simulation_.job;
    if (job.kind == Job::Kind::kUnload) {
      EXPECT_EQ(job.version->leases, 0U);
    }
    simulation_.work();
  }

  static FakeModel& fake_of(const Request::Part& part) { return *static_cast<FakeModel*>(part.version->object); }

  void take_answers() {
    for (auto next = simulation_.requests.begin(); next != simulation_.requests.end();) {
      Request& request = *next++;
      if (request.state == kWaiting || std::ranges::count(held_, &request)) continue;
      if (request.state == kFailed || request.is_unload) {
        refused += request.state == kFailed;
        simulation_.end(request);
        continue;
      }
      ++granted;
      held_.push_back(&request);
      for (const Request::Part& part : request.parts) {
        EXPECT_EQ(fake_of(part).copies, 1);
        ++fake_of(part).users;
      }
    }
  }

  void release(Request* request) {
    for (const Request::Part& part : request->parts) --fake_of(part).users;
    std::erase(held_, request);
    simulation_.end(*request);
  }

  void check() {
    const int64_t growth = simulation_.used - 100 * kM;
    const int64_t charged = simulation_.set.charged()[0];
    EXPECT_LE(growth, charged);
    EXPECT_LE(charged, kBudget);
    if (!simulation_.job && simulation_.set.remnants.empty()) {
      EXPECT_EQ(growth, charged);
    }
    for (const FakeModel& fake : simulation_.fakes) EXPECT_EQ(fake.faults, 0);
    for (const Request* request : simulation_.set.waiting) {
      if (!request->is_unload) {
        EXPECT_LT(simulation_.now, request->deadline + 3s);
      }
    }
  }

  std::mt19937 random_;
  Simulation simulation_{kBudget};
  std::map<std::string, FakeModel*> current_;
  std::vector<Request*> held_;
};

TEST(Policy, KeepsItsPromisesUnderRandomCalls) {
  int granted = 0, refused = 0;
  for (uint32_t seed = 1; seed <= 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomWalk walk(seed);
    walk.run();
    granted += walk.granted;
    refused += walk.refused;
  }
  EXPECT_GT(granted, 3000);
  EXPECT_GT(refused, 300);
}

TEST(Policy, ReloadsForNoLongerThanLru) {
  for (const Workload& workload : kWorkloads) {
    const auto [ours, lru] = replay(workload, 1, 3000);
    EXPECT_LE(ours.count(), lru.count()) << workload.name;
  }
}

// Room for two of a, b and c.
struct TwoOfThree : testing::Test, Simulation {
  TwoOfThree() : Simulation(100 * kM) {}
  Request& hold(const std::string& name) {
    Request& request = ask({name});
    settle();
    EXPECT_EQ(request.state, kGranted);
    return request;
  }
  std::string loaded() const {
    return std::string(a.copies ? "a" : "") + (b.copies ? "b" : "") + (c.copies ? "c" : "");
  }

  FakeModel &a = add("a", 40 * kM, 40 * kM), &b = add("b", 40 * kM, 40 * kM), &c = add("c", 40 * kM, 40 * kM);
};

TEST_F(TwoOfThree, RecencyDecidesBetweenEquals) {
  for (const char* name : {"a", "b", "c"}) use(name);
  EXPECT_EQ(loaded(), "bc");
}

TEST_F(TwoOfThree, FrequencyOutweighsRecency) {
  for (const char* name : {"a", "a", "a", "a", "a", "a", "b", "c"}) use(name);
  EXPECT_EQ(loaded(), "ac");
}

TEST_F(TwoOfThree, CostOutweighsRecency) {
  a.cost = 2s;
  for (const char* name : {"a", "b", "c"}) use(name);
  EXPECT_EQ(loaded(), "ac");
}

TEST_F(TwoOfThree, WaitersShareALoadBeforeItsModelIsEvicted) {
  hold("c");
  Request &first = ask({"a"}), &other = ask({"b"}), &second = ask({"a"});
  settle();
  EXPECT_EQ(std::tuple(first.state, second.state, other.state, +a.loads), std::tuple(kGranted, kGranted, kWaiting, 1));
}

TEST_F(TwoOfThree, BusyModelsDoNotStarveARareOne) {
  std::array<Request*, 2> busy{&hold("a"), &hold("b")};
  Request& rare = ask({"c"});
  // Each is asked for again before its lease ends.
  for (Request*& lease : busy) {
    Request& next = ask({lease->parts[0].model->name});
    end(*std::exchange(lease, &next));
    settle();
  }
  EXPECT_EQ(rare.state, kGranted);
}

TEST_F(TwoOfThree, ARequestBehindForgottenLeasesHoldsUpNobody) {
  hold("a");
  hold("b");
  Request& blocked = ask({"c"}, 10s);
  wait(2s);
  EXPECT_EQ(std::pair(ask({"a"}).state, ask({"b"}).state), std::pair(kGranted, kGranted));
  wait(8s);
  ASSERT_EQ(blocked.state, kFailed);
  EXPECT_EQ(blocked.failure->status, TENURE_OVER_BUDGET);
  EXPECT_THAT(blocked.failure->what(), HasSubstr("\"a\" (40.0 MiB): 2 leases"));
}

TEST_F(TwoOfThree, SeveralAtOnceDoNotDeadlock) {
  Request &first = ask({"a", "b"}), &second = ask({"c", "a"}), &all = ask({"a", "b", "c"});
  settle();
  ASSERT_EQ(std::pair(first.state, second.state), std::pair(kGranted, kWaiting));
  end(first);
  settle();
  EXPECT_EQ(std::tuple(second.state, all.state, +a.loads), std::tuple(kGranted, kFailed, 1));
}

TEST_F(TwoOfThree, APinnedModelStaysAndAnIdleOneGoes) {
  set.find("a").current->recipe.pinned = true;
  for (const char* name : {"a", "c"}) set.find(name).current->recipe.idle_timeout = 1s;
  for (const char* name : {"a", "b", "b", "b", "c"}) use(name);
  wait(900ms);
  EXPECT_EQ(loaded(), "ac");
  wait(200ms);
  EXPECT_EQ(loaded(), "a");
}

TEST_F(TwoOfThree, AnOldVersionDrains) {
  Request& old = hold("a");
  FakeModel& second = add("a", 40 * kM, 40 * kM, true);
  EXPECT_EQ(hold("a").parts[0].version->object, &second);
  EXPECT_EQ(a.copies, 1);
  end(old);
  settle();
  EXPECT_EQ(std::pair(+a.copies, +a.forgotten), std::pair(0, 1));
}

TEST_F(TwoOfThree, ThePeakIsReservedBeforeTheLoad) {
  Request& first = ask({"a"});
  run(*job, *set.gauge);
  job->highest = job->before + Amounts(70 * kM);
  set.finish(*job, now);
  job.reset();
  set.running.clear();
  end(first);
  ask({"a"}, 0s, true);
  settle();
  use("b");
  use("a");
  EXPECT_EQ(loaded(), "a");
}

TEST_F(TwoOfThree, WhatAFailedUnloadLeavesCountsUntilItGoes) {
  a.is_kept = b.is_kept = true;
  use("a");
  use("b");
  Request& refused = ask({"c"});
  for (int step = 0; step < 8; ++step) wait(500ms);
  ASSERT_EQ(refused.state, kFailed);
  EXPECT_THAT(refused.failure->what(), HasSubstr("it is still alive"));
  EXPECT_EQ(std::pair(set.unreturned()[0], +c.loads), std::pair(80 * kM, 0));
  a.let_go();
  Request& granted = ask({"c"});
  wait(100ms);
  EXPECT_EQ(std::pair(granted.state, set.unreturned()[0]), std::pair(kGranted, 40 * kM));
}

TEST_F(TwoOfThree, AnUnloadFailsOnlyIfItsModelIsKeptForMoreThanAMoment) {
  a.is_kept = b.is_kept = true;
  for (const char* name : {"a", "b", "c"}) use(name);
  EXPECT_EQ(set.unreturned()[0], 80 * kM);
  a.let_go();
  for (int step = 0; step < 8; ++step) wait(500ms);
  EXPECT_EQ(set.find("a").counters.failed_unloads, 0U);
  EXPECT_EQ(set.find("b").counters.failed_unloads, 1U);
}

using Effect = void (*)(Mappings&, std::atomic<int64_t>& heap);

// What is left of a model whose load and unload have those effects.
int64_t left_by(Effect load, Effect unload) {
  Simulation simulation(100 * kM);
  Mappings& mapped = static_cast<FakeGauge&>(*simulation.set.gauge).mapped;
  mapped = {.all = 1000 * kM, .files = 100 * kM};
  std::array<std::function<void()>, 2> effects{[&] { load(mapped, simulation.used); },
                                               [&] { unload(mapped, simulation.used); }};
  using Effects = decltype(&effects);
  simulation.set.add("a",
                     {.load = [](void* all, tenure_load*) { return static_cast<Effects>(all)->front()(), 0; },
                      .unload = [](void*, void* all) { return static_cast<Effects>(all)->back()(), 0; },
                      .context = &effects,
                      .guess = Amounts(80 * kM)},
                     false);
  simulation.use("a");
  simulation.ask({"a"}, 0s, true);
  simulation.settle();
  return simulation.set.unreturned()[0];
}

TEST(Policy, AnotherModelsFirstUseOfItsMappedWeightsHidesNoUnload) {
  const auto map = [](Mappings& mapped, auto&) { mapped.files += 30 * kM, mapped.file_pages += 30 * kM; };
  EXPECT_EQ(left_by(map, [](Mappings& mapped, auto&) { mapped.files -= 30 * kM; }), 0);
  EXPECT_EQ(left_by([](Mappings&, auto& heap) { heap += 30 * kM; },
                    [](Mappings& mapped, auto& heap) { heap -= 30 * kM, mapped.file_pages += 30 * kM; }),
            0);
  EXPECT_EQ(left_by(map, [](Mappings&, auto&) {}), 30 * kM);
  // A file that was never read makes up for nothing.
  EXPECT_EQ(left_by([](Mappings& mapped, auto& heap) { heap += 30 * kM, mapped.files += 30 * kM; },
                    [](Mappings& mapped, auto&) { mapped.files -= 30 * kM; }),
            30 * kM);
}

TEST(Policy, OneWrongGuessCorrectsTheNext) {
  Simulation simulation(100 * kM);
  for (const char* name : {"a", "b", "c", "d"}) {
    simulation.add(name, 40 * kM, 4 * kM);
    simulation.ask({name});
    for (; simulation.job; simulation.work()) EXPECT_LE(simulation.used, 200 * kM);
    simulation.end(simulation.requests.back());
  }
}

TEST(Policy, ASuspectedPeakIsWaitedForButFailsNobody) {
  Simulation simulation(100 * kM);
  simulation.add("a", 60 * kM, 6 * kM);
  simulation.add("b", 6 * kM, 6 * kM);
  simulation.ask({"a"});
  simulation.settle();
  Request& second = simulation.ask({"b"});
  simulation.wait(500ms);
  EXPECT_EQ(second.state, kWaiting);
  simulation.wait(600ms);
  EXPECT_EQ(second.state, kGranted);
}

TEST(Policy, AnEnginesSettingUpIsNotTheModels) {
  Simulation simulation(100 * kM);
  FakeModel& model = simulation.add("a", 400 * kM, 40 * kM);
  Request& request = simulation.ask({"a"});
  simulation.work();
  model.size = 40 * kM;
  simulation.settle();
  EXPECT_EQ(std::pair(request.state, simulation.set.charged()[0]), std::pair(kGranted, 40 * kM));
}

TEST(Estimate, MappedWeightsCountAndAreNotOwed) {
  Estimate estimate(90 * kM, 90 * kM);
  EXPECT_EQ(estimate.note_load({.resident = 400 * kM, .peak = 400 * kM, .mapped_files = 88 * kM}), 0);
  estimate.note_unload(0);
  EXPECT_EQ(std::tuple(estimate.size(), estimate.peak(), estimate.least()), std::tuple(88 * kM, 88 * kM, 0));
}

TEST(Estimate, GrowthInUseIsBelievedOnceTwoUnloadsShowIt) {
  Estimate estimate(20 * kM, 20 * kM);
  for (const int64_t believed : {30 * kM, 60 * kM}) {
    estimate.note_load({.resident = 20 * kM, .peak = 20 * kM});
    estimate.note_unload(60 * kM);
    EXPECT_EQ(estimate.size(), believed);
  }
}

TEST(Budget, IsReadOrRefused) {
  const auto parse = [](const char* text) { return parse_budget(text, [](Space) { return 1000; }); };
  EXPECT_EQ(parse("1.5 KiB").limit[0], 1536);
  EXPECT_EQ(parse("60 %").limit[0], 600);
  const Budget both = parse("cuda:1=50%, Host = 2K");
  EXPECT_EQ(std::pair(both.limit[0], both.limit[both.index_of(lifetime::cuda_space(1))]), std::pair(2048L, 500L));
  for (const char* text :
       {"", "0", "0%", "101%", "nan%", "gpu=1G", "pinned=1G", "host=1G,host=2G", "host=1G,", "-1", "99999T"})
    EXPECT_THROW(parse(text), InputError) << text;
  EXPECT_THROW(parse_guess("cuda:0=1G", both), InputError);
}

}  // namespace
}  // namespace tenure::residency
