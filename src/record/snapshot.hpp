// What a process holds at one moment, as plain values. The numbers of every enum here are stored in recordings.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/stack.hpp"
#include "record/containment.hpp"
#include "record/kinds.hpp"
#include "record/walk.hpp"

namespace tenure::record {

enum class Accuracy : uint8_t { kExact = 0, kDeclared = 1, kSampled = 2 };

enum class Subject : uint8_t {
  kFigure = 0,       // one number about the process, named by `type`
  kObjects = 1,      // the live objects of one type that one stack made
  kCache = 2,        // an engine's cache: `bytes` is what it holds, `used_bytes` the part that is handed out
  kScope = 3,        // all open scopes with the path `scope`: `count` and `bytes` include their descendants
  kModelMemory = 4,  // see model_rows.hpp for these two
  kModelEvents = 5,
};

// Who keeps the count.
enum class Origin : uint8_t { kAgent = 0, kLibrary = 1 };

// Names something that is measured over time. Keys must be few: a recording keeps each one for good.
struct SeriesKey {
  Subject subject = Subject::kFigure;
  std::string type;
  std::string space = "host";  // "host", "pinned" or "cuda:N"
  std::string scope;           // names from the outermost scope inwards, joined by '/'
  StackId stack = StackId::kUnknown;
  Accuracy accuracy = Accuracy::kExact;
  Origin origin = Origin::kAgent;
  bool borrowed = false;  // the bytes belong to someone else, who may count them too
  Containment containment;
  uint64_t model = 0;  // the same for all copies of one model; zero for what is none, or is not known
  std::string name;    // of that model

  bool operator==(const SeriesKey&) const = default;
};

struct Reading {
  uint64_t count = 0;
  uint64_t bytes = 0;
  // The part of those that was made since the last snapshot. Trends leave it out, as work in flight.
  uint64_t young_count = 0;
  uint64_t young_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t limit_bytes = 0;  // zero for none

  bool operator==(const Reading&) const = default;
};

// In the order of their bits in a stored sample.
inline constexpr std::array kReadingFields = {&Reading::count,       &Reading::bytes,      &Reading::young_count,
                                              &Reading::young_bytes, &Reading::used_bytes, &Reading::peak_bytes,
                                              &Reading::limit_bytes};

// Field by field and wrapping, so a Reading can also hold a change.
inline Reading& operator+=(Reading& total, const Reading& part) {
  for (const auto field : kReadingFields) total.*field += part.*field;
  return total;
}

inline Reading operator-(Reading after, const Reading& before) {
  for (const auto field : kReadingFields) after.*field -= before.*field;
  return after;
}

// A series that a snapshot leaves out reads zero. Rows with equal keys add up.
struct Row {
  SeriesKey key;
  Reading reading;
};

// Something that takes part in an incident.
struct Party {
  std::string role;  // what it is to the incident or to its parent, such as "retains" or "first release"
  std::string type;
  std::string name;
  uint64_t bytes = 0;
  StackId stack = StackId::kUnknown;
  uint32_t parent = 0;  // 1 + the index of an earlier party; zero for the incident itself

  bool operator==(const Party&) const = default;
};

// A fault or state that is no matter of trends. `kind` is the name of the finding, such as "held-after-close".
struct Incident {
  std::string kind;
  std::string type;
  std::string name;
  std::string space = "host";
  std::string detail;
  uint64_t count = 1;
  uint64_t bytes = 0;
  Accuracy accuracy = Accuracy::kExact;
  StackId stack = StackId::kUnknown;
  std::vector<Party> parties;

  bool operator==(const Incident&) const = default;
};

// Types of Subject::kFigure rows.
inline constexpr const char* kResident = "resident";
// `count` is the number of objects made so far. While it stands still the process is idle, and trends pause.
inline constexpr const char* kActivity = "activity";

// The agent surveys resident memory now and then. These are from the latest survey, and do not overlap.
inline constexpr const char* kSurveyedResident = "surveyed resident";  // their total, with what none of them explains
inline constexpr const char* kMallocLive = "malloc live";
inline constexpr const char* kMallocFree = "malloc free";
inline constexpr const char* kPoolPages = "pool pages";
inline constexpr const char* kManagedHeap = "managed heap";
inline constexpr const char* kThreadStacks = "thread stacks";  // `count` is the number of threads
inline constexpr const char* kMappedFiles = "mapped files";
inline constexpr const char* kOtherMappings = "other mappings";
// The survey gives these too. They are within `kMappedFiles`, but the system cannot drop them as it does a file's
// pages.
inline constexpr const char* kSharedMemory = "shared memory";
inline constexpr const char* kWrittenFilePages = "written file pages";
// `count` is the number of regions that nobody was seen to map, such as the stacks of threads that have ended.
inline constexpr const char* kUnknownRegions = "unknown regions";
// Resident memory, with each page divided among the processes that share it. Only where a fork has happened.
inline constexpr const char* kProportional = "proportional";
// What the process may still take under its tightest limit, which is `limit_bytes`. Absent without a limit.
inline constexpr const char* kRoom = "room";
// `count` is the number of large requests that malloc or mmap has refused.
inline constexpr const char* kRefusals = "refusals";
// These two are read for each sample: the resident memory that has no file, and what a collector last left.
inline constexpr const char* kAnonymous = "anonymous";
inline constexpr const char* kSurvivors = "survivors";
// What the driver last said was in use on a device, by all processes. `used_bytes` is what the agent had counted then.
inline constexpr const char* kDeviceUsed = "device used";

// It has no value. `tenure run` has recorded this process itself, since the agent did not.
inline constexpr const char* kSeenFromOutside = "seen from outside";

// `tenure attach` came when the process had these bytes resident. `used_bytes` is its writable address space now,
// and `count` the engines' objects from before that it has released.
inline constexpr const char* kAttached = "attached";

// `count` is the time, in milliseconds, at which the runtime said that it was about to shut down.
inline constexpr const char* kShutdown = "shutdown";

// Its stack is one frame, in the class that the JVM was started with.
inline constexpr const char* kMainClass = "main class";

// An incident that is no fault: a live model, with what was made from it as its parties.
inline constexpr const char* kLiveModel = "live-model";

struct Snapshot {
  std::vector<Row> rows;
  // All that stand now: each snapshot's list replaces the one before. Sources merge repeats through `count`.
  std::vector<Incident> incidents;
  // What could not be watched, and why. Each distinct notice is kept.
  std::vector<std::string> notices;
  // One that has ended since the last snapshot.
  std::optional<Walk> walk;
};

}  // namespace tenure::record
