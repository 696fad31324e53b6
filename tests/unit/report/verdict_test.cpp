#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <random>

#include "report/analyse.hpp"
#include "report/report.hpp"

namespace tenure::report {
namespace {

using namespace record;

struct Shape {
  std::function<double(double)> count;  // of live objects, by seconds
  double seconds = 6;
  std::function<bool(double)> busy = [](double) { return true; };
  std::function<double(double)> bytes;
};

Report judge(const Shape& shape) {
  ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
  process.series = {Series({Subject::kObjects, "T"}), Series({.type = kActivity})};
  Reading before;
  for (size_t sample = 0; static_cast<double>(sample) <= shape.seconds * 10; ++sample) {
    const double time = static_cast<double>(sample) / 10;
    const auto count = static_cast<uint64_t>(shape.count(time));
    const Reading now{count, shape.bytes ? static_cast<uint64_t>(shape.bytes(time)) : count * 1000};
    process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    process.series[0].add_change(sample, now - before);
    process.series[1].add_change(sample, {.count = shape.busy(time)});
    before = now;
  }
  return analyse({{process}, {}});
}

bool leaks(const Shape& shape) { return judge(shape).verdict == Verdict::kLeaking; }

TEST(Verdict, ALeakHasItsCountAndRate) {
  const Finding leak = judge({[](double t) { return 100 * t + 0.5; }}).findings.at(0);
  EXPECT_EQ(leak.live_count, 600U);
  EXPECT_NEAR(leak.bytes_per_second, 100'000, 1);
}

TEST(Verdict, LeaksOfEveryShape) {
  EXPECT_TRUE(leaks({[](double t) { return 1.5 * t; }})) << "slow";
  EXPECT_TRUE(leaks({[](double t) { return 5000 + 10 * t; }})) << "on top of a cache";
  EXPECT_TRUE(leaks({[](double t) { return std::max(0.0, 50 * (t - 38)); }, 60})) << "beginning late";
  EXPECT_TRUE(leaks({[](double t) { return t < 5.75 ? 100 * t : 0; }})) << "freed at exit";
  EXPECT_TRUE(leaks({[](double t) { return 20 * t + 20 * std::fmod(std::round(10 * t), 4); }})) << "under batches";
  EXPECT_TRUE(leaks({[](double t) { return 9 * std::min(t, 30.0); }, 600, [](double t) { return t < 30; }}))
      << "then idle";
  EXPECT_TRUE(leaks({[](double t) { return t / 5; }, 60, [](double t) { return std::fmod(t, 5) < 0.05; }}))
      << "rare traffic";
  EXPECT_TRUE(leaks({.count = [](double) { return 1; }, .bytes = [](double t) { return 1e7 * t; }}))
      << "one growing object";
}

TEST(Account, LeavesOutTheFallAtExitButNotOneThatLasts) {
  const auto resident_after_fall_at = [](size_t fall) {
    ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
    for (int sample = 0; sample <= 600; ++sample) process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    process.series = {Series({.type = kResident})};
    process.series[0].add_change(0, {.bytes = 900});
    process.series[0].add_change(fall, Reading{.bytes = 500} - Reading{.bytes = 900});
    return analyse({{process}, {}}).processes.at(0).resident_bytes;
  };
  EXPECT_EQ(resident_after_fall_at(595), 900U);
  EXPECT_EQ(resident_after_fall_at(575), 500U);
}

TEST(Account, WorkInFlightBeforeExitIsNotListedAsLive) {
  ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
  for (int sample = 0; sample <= 50; ++sample) process.times.emplace_back(std::chrono::milliseconds(sample * 100));
  process.series = {Series({Subject::kObjects, "in flight"}), Series({Subject::kObjects, "freed at exit"})};
  for (size_t at = 0; at < 2; ++at) {
    const Reading held{.count = 3, .young_count = at == 0 ? 3U : 0U};
    process.series[at].add_change(0, held);
    process.series[at].add_change(50, Reading{} - held);
  }
  const std::vector<Holding> holdings = analyse({{process}, {}}).processes.at(0).holdings;
  ASSERT_EQ(holdings.size(), 1U);
  EXPECT_EQ(holdings[0].type, "freed at exit");
}

// A parent of 130, whose three workers share 120 of that and have 10 each of their own. It is last sampled at
// `seconds`.
uint64_t total_of_family(double seconds, uint64_t resident, uint64_t proportional) {
  const auto process = [](uint32_t pid, uint64_t start_ms, uint64_t all, uint64_t own) {
    ProcessRecording made{.process = {.pid = pid, .parent_pid = pid > 1, .start_unix_ms = start_ms}, .stacks = {{}}};
    made.series = {Series({.type = kSurveyedResident}), Series({.type = kProportional})};
    made.series[0].add_change(0, {.bytes = all});
    made.series[1].add_change(0, {.bytes = own});
    return made;
  };
  Recording recording{{process(1, 0, resident, proportional)}, {}};
  recording.processes[0].times = {std::chrono::milliseconds(std::lround(seconds * 1000))};
  for (uint32_t worker = 1; worker <= 3; ++worker) {
    recording.processes.push_back(process(1 + worker, 1000 * worker, 130, 40));
    recording.processes.back().times = {std::chrono::seconds(4 - worker), std::chrono::seconds(9 - worker)};
  }
  return total_bytes(analyse(recording));
}

TEST(Account, CountsSharedPagesOnceWheneverTheParentWasSurveyed) {
  EXPECT_EQ(total_of_family(0.5, 130, 0), 160U) << "before it forked";
  EXPECT_EQ(total_of_family(1.5, 130, 70), 160U) << "between two forks";
  EXPECT_EQ(total_of_family(5, 130, 40), 160U) << "beside its workers";
  EXPECT_EQ(total_of_family(10, 130, 130), 160U) << "after their end";
  EXPECT_EQ(total_of_family(0.5, 100, 0), 150U) << "while it loaded";
  EXPECT_EQ(total_of_family(5, 130, 130), 250U) << "having written to every page";
}

TEST(Account, AddsUpOnlyTheWorkersThatRanTogether) {
  Recording recording;
  const auto add = [&](uint64_t start_ms, int64_t milliseconds, uint64_t own) {
    const auto pid = static_cast<uint32_t>(recording.processes.size() + 1);
    ProcessRecording made{
        .process = {.pid = pid, .parent_pid = pid > 1, .start_unix_ms = start_ms, .command = {"train"}},
        .stacks = {{}}};
    made.series = {Series({.type = kSurveyedResident}), Series({.type = kProportional})};
    made.series[0].add_change(0, {.bytes = 130});
    made.series[1].add_change(0, {.bytes = own});
    made.times = {Duration{}, std::chrono::milliseconds(milliseconds)};
    recording.processes.push_back(made);
  };
  add(0, 20'000, 50);
  for (const uint64_t start_ms : {1000, 1000, 5000, 5000, 9000, 9000}) add(start_ms, 3000, 50);
  for (const uint64_t start_ms : {15'000, 15'000, 15'000}) add(start_ms, 50, 130);
  EXPECT_EQ(total_bytes(analyse(recording)), 150U);
}

TEST(Verdict, WhatIsNoLeak) {
  for (const double full : {0.5, 2.0, 3.0, 4.5}) {
    EXPECT_FALSE(leaks({[=](double t) { return 100 * std::min(t, full); }})) << "a cache, full at " << full;
  }
  EXPECT_FALSE(leaks({[](double t) { return 100 * std::min(t, 2.0); }, 6, [](double t) { return t < 2; }}))
      << "then idle";
  EXPECT_FALSE(leaks({[](double t) { return 1000 * (1 - std::exp(-t)); }})) << "a cache that fills ever more slowly";
  EXPECT_FALSE(leaks({[](double t) { return t > 5.5 ? 1000 : 0; }})) << "one large request at the end";
  EXPECT_FALSE(leaks({[](double t) { return t / 1.6; }})) << "three models, one after another";
  for (const double period : {0.7, 1.3, 2.05, 3.05}) {
    EXPECT_FALSE(leaks({[=](double t) { return 100 * std::fmod(t, period); }})) << "batches of " << period;
  }
  EXPECT_FALSE(leaks({[](double t) { return t < 4 ? 100 * t : 0; }, 7, [](double t) { return t < 4; }}))
      << "given back";
}

TEST(Verdict, NoiseIsNoLeakAndDoesNotHideOne) {
  int false_alarms = 0;
  int missed = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned limit) { return static_cast<double>(random() % limit); };
    false_alarms += leaks({[&](double) { return below(9); }, 4});
    std::deque<double> cache(50, 5e5);
    const auto replace_entries = [&](double) {
      cache.pop_front();
      cache.push_back(below(1'000'000));
      double total = 0;
      for (const double entry : cache) total += entry;
      return total;
    };
    false_alarms += leaks({.count = [](double) { return 50; }, .seconds = 4, .bytes = replace_entries});
    missed += !leaks({[&](double t) { return 20 * t + below(9); }, 4});
  }
  EXPECT_EQ(false_alarms, 0);
  EXPECT_EQ(missed, 0);
}

TEST(Verdict, AWatchedArrayAndItsEnginesStorageAreOneLeak) {
  ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
  process.series = {Series({Subject::kObjects, "NDArray", "cuda:0", "DJL", {}, Accuracy::kDeclared, Origin::kLibrary}),
                    Series({Subject::kObjects, "OrtValue", "cuda:0"}), Series({.type = kActivity})};
  for (size_t sample = 0; sample < 60; ++sample) {
    process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    for (Series& series : process.series) series.add_change(sample, {10, 1000});
  }
  const Report report = analyse({{process}, {}});
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].type, "OrtValue");
  EXPECT_LE(report.processes[0].accounts.at(1).bytes, 60'000U);
}

std::vector<std::string> leaking_types(std::vector<SeriesKey> keys) {
  ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
  for (SeriesKey& key : keys) process.series.emplace_back(std::move(key));
  for (size_t sample = 0; sample < 60; ++sample) {
    process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    for (Series& series : process.series) series.add_change(sample, {10, 1000});
  }
  std::vector<std::string> types;
  for (const Finding& finding : analyse({{process}, {}}).findings) types.push_back(finding.type);
  std::ranges::sort(types);
  return types;
}

TEST(Verdict, TheRecordingSaysWhatContainsWhatAndANameDoesNot) {
  const SeriesKey tensors{Subject::kObjects, "new_tensor", "npu:0"};
  SeriesKey blocks{Subject::kObjects, "cuMemoir", "npu:0"};
  EXPECT_EQ(leaking_types({tensors, blocks}), (std::vector<std::string>{"cuMemoir", "new_tensor"}));
  blocks.containment = {Level::kDriver, "an engine that this version does not know"};
  EXPECT_EQ(leaking_types({tensors, blocks}), std::vector<std::string>{"new_tensor"});
}

TEST(Verdict, LeakedObjectsAndThePoolBlocksUnderThemAreOneLeak) {
  SeriesKey values{Subject::kObjects, "value", "host"};
  values.containment = {Level::kObject, "an engine"};
  SeriesKey blocks{.subject = Subject::kObjects, .type = "blocks", .origin = Origin::kLibrary};
  blocks.containment = {Level::kPoolBlocks, "an engine"};
  EXPECT_EQ(leaking_types({values, blocks}), std::vector<std::string>{"value"});
}

TEST(Peak, ASiteIsNamedOnlyIfSitesExplainMuchOfIt) {
  const auto findings_with = [](uint64_t site_bytes) {
    ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
    for (int sample = 0; sample <= 100; ++sample) process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    process.series = {Series({.type = kResident}), Series({Subject::kObjects, "T"})};
    process.series[0].add_change(0, {.bytes = 100 * kMiB});
    process.series[0].add_change(60, {.bytes = 100 * kMiB});
    process.series[1].add_change(60, {1, site_bytes});
    return analyse({{process}, {}}).findings.size();
  };
  EXPECT_EQ(findings_with(80 * kMiB), 1U);
  EXPECT_EQ(findings_with(20 * kMiB), 0U);
}

TEST(Peak, UntouchedBlocksAreNotBlamedForMappedFiles) {
  const auto findings_with = [](uint64_t touched_bytes) {
    ProcessRecording process{.process = {.pid = 1}, .ending = Ending::kExited, .stacks = {{}}};
    for (int sample = 0; sample <= 100; ++sample) process.times.emplace_back(std::chrono::milliseconds(sample * 100));
    process.series = {Series({.type = kResident}), Series({.type = record::kAnonymous}),
                      Series({Subject::kObjects, "malloc"})};
    process.series[0].add_change(0, {.bytes = 100 * kMiB});
    process.series[0].add_change(60, {.bytes = 100 * kMiB});
    process.series[1].add_change(0, {.bytes = 50 * kMiB});
    process.series[1].add_change(60, {.bytes = touched_bytes});
    process.series[2].add_change(60, {1, 80 * kMiB});
    return analyse({{process}, {}}).findings.size();
  };
  EXPECT_EQ(findings_with(80 * kMiB), 1U);
  EXPECT_EQ(findings_with(5 * kMiB), 0U);
}

TEST(Verdict, UnderTwoSecondsIsTooShort) {
  EXPECT_EQ(judge({[](double t) { return 100 * t; }, 1.9}).verdict, Verdict::kTooShort);
}

TEST(Verdict, BriefGrowthBeforeALongRestIsNotedButNotCalledALeak) {
  const Report report = judge({[](double t) { return 100 * std::min(t, 3.0); }, 30, [](double t) { return t < 3; }});
  EXPECT_EQ(report.verdict, Verdict::kSteady);
  EXPECT_EQ(report.processes[0].notices.size(), 1U);
}

}  // namespace
}  // namespace tenure::report
