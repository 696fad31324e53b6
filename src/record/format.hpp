// The recording's framing and its samples. docs/contributing/recording.md is the specification.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "record/snapshot.hpp"

namespace tenure::record {

inline constexpr std::string_view kMagic = "\x89TENURE\n";
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kPreambleSize = kMagic.size() + sizeof kFormatVersion;
inline constexpr size_t kMaxRecordSize = 4 * kMiB;
inline constexpr size_t kMaxTextLength = 4096;
inline constexpr std::string_view kFileSuffix = ".tenure";

// Readers skip types and fields that they do not know, so both can grow within a version.
enum class RecordType : uint8_t {
  kProcess = 1,
  kPlace = 2,
  kFrame = 3,
  kStack = 4,
  kSeries = 5,
  kSample = 6,
  kIncidents = 7,
  kNotice = 8,
  kEnd = 9,
  kWalk = 10,
  kFate = 11,
};

// The protobuf field numbers of each record.
enum class ProcessField : uint32_t { kPid = 1, kParentPid, kStartTime, kHost, kArgument, kTenureVersion };
enum class PlaceField : uint32_t { kFile = 1, kModule, kBuildId, kSource };
enum class FrameField : uint32_t { kLanguage = 1, kFunction, kPlace, kLine, kAddress };
enum class FateField : uint32_t { kHow = 1, kNumber };
enum class StackField : uint32_t { kFrames = 1 };
enum class SeriesField : uint32_t {
  kSubject = 1,
  kType,
  kSpace,
  kScope,
  kStack,
  kAccuracy,
  kOrigin,
  kBorrowed,
  kLevel,
  kEngine,
  kBuiltOn,
  kModel,
  kName
};
enum class IncidentsField : uint32_t { kIncident = 1 };
enum class IncidentField : uint32_t {
  kKind = 1,
  kType,
  kName,
  kSpace,
  kDetail,
  kCount,
  kBytes,
  kAccuracy,
  kStack,
  kParty
};
enum class PartyField : uint32_t { kRole = 1, kType, kName, kBytes, kStack, kParent };
enum class WalkField : uint32_t { kTicket = 1, kOccasion, kTime, kLongestPause, kTotalPause, kHolder };
enum class HolderField : uint32_t {
  kSeries = 1,
  kState,
  kCount,
  kBytes,
  kRoot,
  kStep,
  kStack,
  kReason,
  kClosed,
  kSize,
  kLimit,
  kBoundStep,
  kCopy,
  kAge
};
enum class StepField : uint32_t { kType = 1, kName, kKey };

void append_preamble(std::string& out);
void append_record(std::string& out, RecordType type, std::string_view payload);

// One entry of a sample: how far its index is past the previous entry's, and what changed.
void append_change(std::string& out, uint64_t gap, const Reading& change);
// Calls `visit` with each entry's index and change. Throws protozero::exception on malformed bytes.
void for_each_change(std::string_view entries, const std::function<void(uint64_t, const Reading&)>& visit);

class SampleEncoder {
 public:
  explicit SampleEncoder(Duration time);
  // Series must come in rising order.
  void add(uint64_t series, const Reading& change);
  const std::string& payload() const { return payload_; }

 private:
  std::string payload_;
  uint64_t last_series_ = 0;
};

struct Sample {
  Duration time;  // since the recording began
  std::string_view entries;
};

Sample decode_sample(std::string_view payload);

struct Record {
  RecordType type;
  std::string_view payload;  // valid until the next one is read
};

// Reads the records that follow the preamble, holding one at a time.
class RecordStream {
 public:
  explicit RecordStream(int descriptor) : descriptor_(descriptor) {}

  // Nothing at the end of the file, or at the first record that is cut off or damaged.
  std::optional<Record> next();
  uint64_t offset() const { return offset_; }
  bool damaged() const { return damaged_; }

 private:
  bool fill(size_t bytes);

  int descriptor_;
  std::string buffer_;
  size_t position_ = 0;
  uint64_t offset_ = kPreambleSize;
  bool damaged_ = false;
};

}  // namespace tenure::record
