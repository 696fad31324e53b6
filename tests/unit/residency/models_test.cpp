// The C ABI and the C++ wrapper, with real memory.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "tenure/tenure.hpp"

namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using Weights = std::vector<char>;
using Models = tenure::Models<Weights>;

constexpr uint64_t kM = 1 << 20;

Models::Loader weights(uint64_t bytes) {
  return [=] { return std::make_unique<Weights>(bytes, 1); };
}

auto about(uint64_t bytes) { return AllOf(Ge(bytes - 2 * kM), Le(bytes + 2 * kM)); }

template <class Call>
std::string failure_of(tenure_status status, Call call) {
  try {
    call();
  } catch (const tenure::Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  } catch (const tenure::OutOfMemory& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  return "no failure";
}

// A loader that waits until it is let through.
struct Gate {
  Models::Loader loader() {
    return [entered = entered, opened = opened.get_future().share()] {
      entered->set_value();
      opened.wait();
      return std::make_unique<Weights>(10 * kM, 1);
    };
  }
  std::shared_ptr<std::promise<void>> entered = std::make_shared<std::promise<void>>();
  std::promise<void> opened;
};

// Below 32 MiB, malloc comes to keep such blocks at the end of the loader's arena.
TEST(Models, SizesAreLearnedAndMemoryComesBackEachTime) {
  Models models("50M");
  for (const char* name : {"a", "b", "c"}) models.add(name, weights(20 * kM), {"2M"});
  for (int round = 0; round < 12; ++round) {
    EXPECT_EQ(models.lease(std::string(1, "abc"[round % 3]))->size(), 20 * kM);
    if (round % 4 == 3) models.unload(std::string(1, "abc"[round % 3]));
  }
  EXPECT_THAT(models.stats("a").size_bytes, about(20 * kM));
  EXPECT_LE(models.stats().live_bytes, 50 * kM);
  EXPECT_EQ(models.stats().failures, 0U);
}

TEST(Models, APeakIsLearned) {
  Models models("200M");
  models.add("a", [] {
    const Weights file(60 * kM, 1);
    return std::make_unique<Weights>(file.begin(), file.begin() + 20 * kM);
  });
  EXPECT_EQ(models.lease("a")->size(), 20 * kM);
  EXPECT_THAT(models.stats("a").peak_bytes, about(80 * kM));
}

TEST(Models, EachDeviceHasItsOwnBudgetAndFigures) {
  tenure::Scope scope("weights");
  tenure::Models<tenure::Object> models("host=1G,cuda:0=100M,cuda:1=50%");
  for (const auto& [name, device] : {std::pair("a", 0), {"b", 0}, {"other", 1}}) {
    models.add(name,
               [&scope, space = TENURE_CUDA(device)] {
                 return std::make_unique<tenure::Object>(scope.allocate(64 * kM, {"", space}));
               },
               {"cuda:" + std::to_string(device) + "=50M"});
  }
  for (const char* name : {"other", "a", "b"}) EXPECT_TRUE(models.lease(name)->is_open());
  EXPECT_THAT(models.stats("a", TENURE_CUDA(0)).size_bytes, about(64 * kM));
  EXPECT_EQ(models.stats("a", TENURE_CUDA(1)).size_bytes, 0U);
  EXPECT_EQ(models.stats("", TENURE_CUDA(1)).budget_bytes, 128 * kM);
  EXPECT_EQ(std::tuple(models.stats("a").loaded, models.stats("other").loaded, models.stats().failures),
            std::tuple(0U, 1U, 0UL));
  EXPECT_THAT(failure_of(TENURE_UNAVAILABLE, [] { Models("cuda:9=1G"); }), HasSubstr("cuda:9"));
}

TEST(Models, ARefusalNamesTheLeaseInTheWay) {
  Models models("30M", "tenants");
  for (const char* name : {"a", "b"}) models.add(name, weights(20 * kM), {"20M"});
  const int line = __LINE__ + 1;
  auto forgotten = models.lease("a");
  const std::string place = "held by a lease taken at models_test.cpp:" + std::to_string(line);
  EXPECT_THAT(failure_of(TENURE_OVER_BUDGET, [&] { (void)models.lease("b", 50ms); }), HasSubstr(place));
  EXPECT_THAT(failure_of(TENURE_STILL_HELD, [&] { models.unload("a"); }), HasSubstr(place));
  EXPECT_EQ(models.why().at(2).line, static_cast<uint32_t>(line));
  EXPECT_EQ(models.close(), tenure::CloseResult::kHeld);
  EXPECT_EQ(forgotten->back(), 1);
}

TEST(Models, ACopyOfTheOwnerFailsTheUnload) {
  std::shared_ptr<Weights> copy;
  Models models("100M");
  models.add("a", [&] { return copy = std::make_shared<Weights>(20 * kM, 1); }, {"20M"});
  models.lease("a").release();
  EXPECT_THAT(failure_of(TENURE_STILL_HELD, [&] { models.unload("a"); }),
              HasSubstr("still alive: held by 1 other shared_ptr"));
  EXPECT_THAT(models.stats().unreturned_bytes, about(20 * kM));
  copy.reset();
  models.unload("a");
  EXPECT_EQ(models.stats().live_bytes, 0U);
}

TEST(Models, MemoryThatDoesNotComeBackFailsTheUnload) {
  std::unique_ptr<Weights> leaked;
  Models models("100M");
  models.add("a",
             [&] {
               leaked = std::make_unique<Weights>(40 * kM, 1);
               return std::make_unique<Weights>();
             },
             {"40M"});
  models.lease("a").release();
  EXPECT_THAT(failure_of(TENURE_STILL_HELD, [&] { models.unload("a"); }), HasSubstr("its memory has not come back"));
  EXPECT_THAT(models.stats().unreturned_bytes, about(40 * kM));
  leaked.reset();
  models.unload("a");
  EXPECT_EQ(models.stats().live_bytes, 0U);
}

TEST(Models, ALoaderThatThrowsOrLeasesLeavesNothingCharged) {
  Models models("100M");
  models.add("good", weights(kM));
  models.add("throws", []() -> std::unique_ptr<Weights> { throw std::runtime_error("no such file"); }, {"50M"});
  models.add("nested", [&] { return std::make_unique<Weights>(*models.lease("good")); }, {"50M"});
  EXPECT_THAT(failure_of(TENURE_LOAD_FAILED, [&] { (void)models.lease("throws"); }), HasSubstr("failed: no such file"));
  EXPECT_THAT(failure_of(TENURE_LOAD_FAILED, [&] { (void)models.lease("nested"); }),
              HasSubstr("cannot lease model \"good\""));
  EXPECT_EQ(std::pair(models.stats().live_bytes, models.stats().failures), std::pair(0UL, 2UL));
}

TEST(Models, ALoaderThatHangsHoldsUpNoOtherModel) {
  Gate gate;
  Models models("100M");
  models.add("hangs", gate.loader(), {"10M"});
  models.add("good", weights(10 * kM), {"10M"});
  EXPECT_THAT(failure_of(TENURE_TIMED_OUT, [&] { (void)models.lease("hangs", 20ms); }),
              HasSubstr("its loader is still running"));
  EXPECT_EQ(models.lease("good")->size(), 10 * kM);
  gate.opened.set_value();
  EXPECT_EQ(models.lease("hangs")->size(), 10 * kM);
  EXPECT_THAT(models.stats().live_bytes, about(20 * kM));
}

TEST(Models, OneThatIsLargerThanTheBudgetIsRefused) {
  Models models("30M");
  models.add("honest", weights(kM), {"31M"});
  models.add("liar", weights(40 * kM), {"4M"});
  EXPECT_THAT(failure_of(TENURE_OVER_BUDGET, [&] { (void)models.lease("honest"); }), HasSubstr("can never fit"));
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(failure_of(TENURE_OVER_BUDGET, [&] { (void)models.lease("liar"); }), HasSubstr("can never fit"));
  EXPECT_EQ(std::pair(models.stats().live_bytes, models.stats().loads), std::pair(0UL, 1UL));
}

TEST(Models, ClosingDuringALoadFailsItsWaiterAndUnloadsItLater) {
  Gate gate;
  Models models("100M");
  models.add("a", gate.loader(), {"10M"});
  auto waiter = std::async([&] { return failure_of(TENURE_CLOSED, [&] { (void)models.lease("a"); }); });
  gate.entered->get_future().wait();
  EXPECT_EQ(models.close(), tenure::CloseResult::kHeld);
  EXPECT_THAT(waiter.get(), HasSubstr("closed during the wait"));
  gate.opened.set_value();
  while (models.stats().live_bytes) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(std::pair(models.stats().loads, models.close()), std::pair(1UL, tenure::CloseResult::kAlreadyClosed));
}

TEST(Models, AForkedChildKeepsWhatWasLoadedAndLoadsTheRestItself) {
  const pid_t parent = getpid();
  Gate gate;
  Models models("35M");
  models.add("warm", weights(10 * kM), {"10M"});
  models.add("large", weights(30 * kM), {"30M"});
  models.add("loading", [=, wait = gate.loader()] { return getpid() == parent ? wait() : weights(10 * kM)(); },
             {"10M"});
  auto lease = models.lease("warm");
  failure_of(TENURE_TIMED_OUT, [&] { (void)models.lease("loading", 0ms); });
  gate.entered->get_future().wait();
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(models.lease("loading")->size(), 10 * kM);
    EXPECT_THAT(failure_of(TENURE_OVER_BUDGET, [&] { (void)models.lease("large", 10ms); }),
                HasSubstr("before the fork"));
    lease.release();
    EXPECT_EQ(models.lease("large")->size(), 30 * kM);
    EXPECT_EQ(models.close(), tenure::CloseResult::kReleased);
    std::fflush(stdout);
    _exit(HasFailure());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  gate.opened.set_value();
  EXPECT_EQ(models.lease_all({"warm", "loading"})[1].size(), 10 * kM);
}

TEST(Models, AnIdleModelGoesByItself) {
  Models models("100M");
  models.add("a", weights(kM), {"1M", "", false, 20ms});
  models.lease("a").release();
  while (models.stats().loaded) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(models.stats().evictions, 1U);
}

TEST(Models, BadArgumentsAreRefused) {
  Models models("100M");
  models.add("a", weights(kM));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { models.add("a", weights(kM)); }), HasSubstr("already"));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { models.add("b", nullptr); }), HasSubstr("loader is null"));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { models.add("b", weights(kM), {"", "absent.onnx"}); }),
              HasSubstr("absent.onnx"));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { models.replace("b", weights(kM)); }),
              HasSubstr("no model named \"b\""));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { (void)models.lease("\x1b"); }), HasSubstr("\\x1b"));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { (void)models.lease_all({}); }), HasSubstr("1 to 64"));
  EXPECT_THAT(failure_of(TENURE_INVALID_ARGUMENT, [&] { (void)models.lease_all({65, "a"}); }), HasSubstr("1 to 64"));
  tenure_model_lease lease = 0;
  void* object = nullptr;
  ASSERT_EQ(tenure_models_lease(models.handle(), "a", 60'000, 0, &lease, &object), TENURE_OK);
  for (const uint64_t other : {0UL, 7UL, tenure_process_scope(), UINT64_MAX}) {
    EXPECT_EQ(tenure_models_release(other), TENURE_INVALID_HANDLE);
    EXPECT_EQ(tenure_models_close(other), TENURE_INVALID_HANDLE);
  }
  EXPECT_LT(tenure_close(lease), 0);
  EXPECT_LT(tenure_close(models.handle()), 0);
  EXPECT_EQ(tenure_models_release(lease), TENURE_OK);
  EXPECT_EQ(tenure_models_release(lease), TENURE_ALREADY_CLOSED);
}

}  // namespace
