#include "record/recorder.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "scratch_folder.hpp"

namespace tenure::record {
namespace {

using namespace std::chrono_literals;

// Like the survey of a heap that is too large ever to finish.
struct EndlessSource final : Source {
  void prepare() override {
    while (recorder->may_go_on()) std::this_thread::sleep_for(1ms);
  }
  void contribute(Snapshot&) override { ++samples; }
  void before_fork() override {}
  void after_fork(bool) override {}

  Recorder* recorder = new Recorder;
  std::atomic<int> samples = 0;
};

TEST(Recorder, ASlowSourceHoldsUpNoSamplePauseOrExit) {
  const ScratchFolder folder;
  static auto* const source = new EndlessSource;
  Recorder& recorder = *source->recorder;
  recorder.add(*source);
  recorder.start(folder.path, 1h);
  EXPECT_EQ(recorder.snapshot_now(), "");
  EXPECT_EQ(recorder.snapshot_now(), "");
  EXPECT_GE(source->samples, 2);

  ASSERT_TRUE(recorder.pause());
  EXPECT_TRUE(recorder.dormant());
  recorder.resume();
  const int before_exit = source->samples;
  recorder.finish();
  EXPECT_EQ(source->samples, before_exit + 1);
}

// The next command removes the folder of one that was killed, and nobody would remove it a second time.
TEST(Recorder, AVisitDoesNotBringItsFolderBack) {
  const ScratchFolder parent;
  const std::string folder = parent.path + "/removed";
  static auto* const recorder = new Recorder;
  ASSERT_TRUE(recorder->start_visit(folder));
  recorder->resume();
  EXPECT_NE(recorder->snapshot_now(), "");
  EXPECT_FALSE(std::filesystem::exists(folder));

  ASSERT_TRUE(recorder->start_visit(parent.path));
  recorder->resume();
  EXPECT_EQ(recorder->snapshot_now(), "") << "the next visit";
  recorder->finish();
}

}  // namespace
}  // namespace tenure::record
