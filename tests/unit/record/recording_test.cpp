#include <gtest/gtest.h>

#include <fstream>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "record/format.hpp"
#include "record/reader.hpp"
#include "record/writer.hpp"
#include "scratch_folder.hpp"

namespace tenure::record {
namespace {

using namespace std::chrono_literals;

class RecordingTest : public testing::Test {
 protected:
  Snapshot snapshot(uint64_t step) {
    const Frame frames[] = {{Language::kJava, "App.rerank", "App.java", 11},
                            {.module = "/lib/x.so", .build_id = "ab", .address = 99}};
    const StackId stack = stacks.add(frames);
    Snapshot result{.notices = {"a notice"}};
    result.rows.push_back({{Subject::kObjects, "OrtValue", "cuda:1", "a/b", stack}, {step, step * 4096, step % 3}});
    if (step % 2) result.rows.push_back({{.type = "odd"}, {.bytes = UINT64_MAX - step}});
    result.incidents.push_back({.kind = "held-after-close",
                                .count = step / 1000,
                                .stack = stack,
                                .parties = {{"retains", "T", "n", 5, stack}}});
    return result;
  }

  std::string write(uint64_t samples, Duration interval = 100ms, uint64_t limit = Writer::kSizeLimit) {
    Writer writer(folder.path, {.pid = 7, .host = "h", .command = {"java", ""}}, stacks, limit);
    for (uint64_t step = 0; step < samples; ++step) {
      writer.append(step * interval, snapshot(step));
      largest = std::max<uint64_t>(largest, std::filesystem::file_size(writer.path()));
    }
    writer.finish();
    return writer.path();
  }

  // Each sample that is there must read as it was written.
  static void expect_true_readings(const ProcessRecording& read, Duration interval) {
    std::vector<size_t> samples(read.times.size());
    std::iota(samples.begin(), samples.end(), 0);
    const std::vector<Reading> readings = samples.empty() ? std::vector<Reading>() : read.series[0].at(samples);
    for (const size_t sample : samples) {
      const auto step = static_cast<uint64_t>(read.times[sample] / interval);
      ASSERT_EQ(readings[sample], (Reading{step, step * 4096, step % 3}));
    }
  }

  static ProcessRecording read(const std::string& path) { return read_recording(path).processes.at(0); }
  static void replace(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }

  ScratchFolder folder;
  StackTable stacks;
  uint64_t largest = 0;
};

TEST_F(RecordingTest, ReadsBackWhatWasWritten) {
  const ProcessRecording got = read(write(10));
  EXPECT_EQ(got.ending, Ending::kExited);
  EXPECT_EQ(got.process.command, (std::vector<std::string>{"java", ""}));
  ASSERT_EQ(got.times.size(), 10U);
  expect_true_readings(got, 100ms);
  EXPECT_EQ(got.series[0].key, snapshot(0).rows[0].key);
  EXPECT_EQ(got.series[1].at(std::vector<size_t>{7, 8}), (std::vector<Reading>{{.bytes = UINT64_MAX - 7}, {}}));
  EXPECT_EQ(got.frames, (std::vector{stacks.frame(FrameId{0}), stacks.frame(FrameId{1})}));
  EXPECT_EQ(got.incidents, snapshot(9).incidents);
  EXPECT_EQ(got.notices, std::vector<std::string>{"a notice"});
}

TEST_F(RecordingTest, ASecondWriterWithTheSameProcessIdGetsAnotherFile) { EXPECT_NE(write(1), write(1)); }

TEST_F(RecordingTest, ACutOrAFlippedByteAnywhereLosesOnlyWhatFollows) {
  const std::string path = write(8);
  const std::string whole = *read_file(path);
  size_t samples_before = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 0x10;
    for (const std::string& bytes : {whole.substr(0, at), flipped}) {
      replace(path, bytes);
      try {
        const ProcessRecording got = read(path);
        EXPECT_NE(got.ending, Ending::kExited);
        EXPECT_GE(got.times.size(), samples_before);
        samples_before = got.times.size();
        expect_true_readings(got, 100ms);
      } catch (const InputError&) {
        EXPECT_LT(at, 40U) << "only damage to the header may refuse the file";
      }
    }
  }
  EXPECT_EQ(samples_before, 8U);
}

TEST_F(RecordingTest, NonsenseWithValidChecksumsIsDamageAndUnknownRecordsAreSkipped) {
  const std::string path = write(3);
  const std::string whole = *read_file(path);
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string payload(random() % 12, '\0');
    for (char& byte : payload) byte = static_cast<char>(random() % 4 ? random() % 48 : random());
    std::string bytes = whole;
    append_record(bytes, static_cast<RecordType>(round % 10 == 9 ? 200 : 2 + round % 10), payload);
    replace(path, bytes);
    const ProcessRecording got = read(path);
    EXPECT_GE(got.times.size(), 3U);
    EXPECT_TRUE(round % 10 != 9 || got.ending == Ending::kExited);
  }
}

TEST_F(RecordingTest, ThinningKeepsTheLimitTheWholeSpanAndTheNewestSamples) {
  constexpr uint64_t kLimit = 64 * kKiB;
  const ProcessRecording got = read(write(10'080, 1min, kLimit));
  EXPECT_LE(largest, kLimit);
  expect_true_readings(got, 1min);
  EXPECT_EQ(got.times.front(), 0s);
  EXPECT_EQ(got.times.back() - got.times[got.times.size() - 100], 99min);
  for (size_t at = 1; at < got.times.size(); ++at) ASSERT_LT(got.times[at] - got.times[at - 1], 2h);
  EXPECT_EQ(got.incidents, snapshot(10'079).incidents);
}

TEST_F(RecordingTest, EndlessNewSitesAreFoldedTogetherAndLoseNoBytes) {
  constexpr uint64_t kLimit = 64 * kKiB;
  Writer writer(folder.path, {.pid = 7}, stacks, kLimit);
  Snapshot growing;
  for (uint32_t site = 0; site < 2000; ++site) {
    const StackId stack = stacks.add(std::array{Frame{Language::kPython, "f", "app.py", site}});
    growing.rows.push_back({{Subject::kObjects, "T", "host", "", stack}, {1, 10}});
    if (site % 100 == 99) writer.append(site * 1s, growing);
  }
  const ProcessRecording got = read(writer.path());
  uint64_t bytes = 0;
  for (const Series& series : got.series) bytes += series.at(std::array{got.times.size() - 1})[0].bytes;
  EXPECT_EQ(bytes, 20'000U);
  EXPECT_LE(std::filesystem::file_size(writer.path()), kLimit);
  EXPECT_EQ(got.notices.size(), 1U);
}

// Version 0.1.0 wrote this file, with every kind of record and field. Neither it nor these values may ever change.
TEST_F(RecordingTest, AVersion1RecordingReadsAsItWasWritten) {
  const ProcessRecording got = read(TENURE_FIXTURES "/version-1.tenure");
  const ProcessInfo& process = got.process;
  EXPECT_TRUE(process.pid == 4711 && process.parent_pid == 4700 && process.start_unix_ms == 1'700'000'000'000);
  EXPECT_TRUE(process.host == "example" && process.tenure_version == "0.1.0");
  EXPECT_EQ(process.command, (std::vector<std::string>{"java", "", "App"}));
  EXPECT_EQ(got.ending, Ending::kExited);
  EXPECT_EQ(got.notices, std::vector<std::string>{"Something could not be watched."});
  EXPECT_EQ(got.frames,
            (std::vector<Frame>{{.module = "/opt/example/libonnxruntime.so", .build_id = "0a1b", .address = 0x1234},
                                {Language::kJava, "App.rerank", "App.java", 11},
                                {Language::kCSharp, "App.Load", "App.cs", 22},
                                {Language::kPython, "größe", "app.py", 33}}));
  EXPECT_TRUE(got.stacks == (decltype(got.stacks){{}, {FrameId{0}, FrameId{1}}, {FrameId{2}, FrameId{3}}}));

  using enum Subject;
  using enum Accuracy;
  const StackId one{1}, two{2};
  const std::vector<Party> holders{{"retains", "buffer", "context", 64, one, 0}, {"leases", "lease", "", 0, two, 1}};
  EXPECT_EQ(got.incidents,
            (std::vector<Incident>{
                {"held-after-close", "buffer", "weights", "cuda:1", "A detail.", 2, 4096, kDeclared, two, holders},
                {.kind = kLiveModel, .type = "OrtSession", .name = "model.onnx", .stack = two}}));

  ASSERT_EQ(got.times.size(), 12U);
  for (uint64_t step = 0; step < 12; ++step) {
    EXPECT_TRUE(got.times[step] == step * 500ms);
    std::vector<Row> rows{
        {{kObjects, "OrtValue", "host", "", one}, {10 * step, step * kMiB, step % 2, step % 2 * 100}},
        {{kObjects, "buffer", "cuda:1", "server/model", two, kDeclared, Origin::kLibrary, true}, {2, 4096}},
        {{kObjects, "malloc", "host", "", two, kSampled}, {1, (12 - step) * kMiB}},
        {{kCache, "OrtSession", "host", "", two}, {1, 200 * kMiB, 0, 0, 20 * kMiB, 150 * kMiB}},
        {{kScope, "", "pinned", "server", {}, kExact, Origin::kLibrary}, {3, 300, 0, 0, 0, 400, 8 * kGiB}},
        {{kFigure, kActivity}, {.count = 50 * step}},
        {{kFigure, kDeviceUsed, "cuda:1"}, {.bytes = 5 * kGiB, .used_bytes = kGiB, .limit_bytes = 8 * kGiB}}};
    const auto figure = [&](const char* type, uint64_t mib) { rows.push_back({{kFigure, type}, {0, mib * kMiB}}); };
    figure(kResident, 510);
    figure(kSurveyedResident, 500);
    figure(kMallocLive, 300);
    uint64_t mib = 7;
    for (const char* type : {kMallocFree, kPoolPages, kManagedHeap, kThreadStacks, kMappedFiles, kOtherMappings}) {
      figure(type, mib--);
    }
    ASSERT_EQ(got.series.size(), rows.size());
    for (size_t at = 0; at < rows.size(); ++at) {
      EXPECT_EQ(got.series[at].key, rows[at].key) << "series " << at;
      EXPECT_EQ(got.series[at].at(std::array{step})[0], rows[at].reading) << "series " << at << ", sample " << step;
    }
  }
}

}  // namespace
}  // namespace tenure::record
