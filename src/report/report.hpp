// What a recording means, as plain values. Each output format renders this and nothing else.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/reader.hpp"
#include "report/residency.hpp"

namespace tenure::report {

inline constexpr Duration kShortestJudgedRun = std::chrono::seconds(2);

using record::kDoubleRelease;
using record::kDuplicateModel;
using record::kEngineCache;
using record::kFilling;
using record::kGrowing;
using record::kHeldAfterClose;
using record::kInUse;
using record::kLeak;
using record::kMallocRetention;
using record::kOutOfMemory;
using record::kPeak;
using record::kReleaseInUse;
using record::kUncollected;

inline constexpr const char* kProcessScope = "(process)";
inline constexpr const char* kMallocFreePart = "malloc_free";
inline constexpr const char* kSharedWithSpacesPart = "other_spaces";

enum class Verdict { kLeaking, kRising, kRetained, kSteady, kTooShort };

// Something else that a finding is about, such as a holder.
struct Related {
  std::string role;
  std::string type;
  std::string name;
  uint64_t bytes = 0;
  std::optional<Frame> site;
  std::vector<Frame> stack;
  size_t depth = 0;  // zero: it relates to the finding; else to the nearest earlier entry that is one less deep
};

// One process's part in a finding that several have.
struct Share {
  size_t process = 0;  // in Report::processes
  uint64_t live_count = 0;
  uint64_t live_bytes = 0;
  double bytes_per_second = 0;
};

struct Finding {
  std::string kind;
  uint32_t pid = 0;
  std::string type;
  std::string space;
  std::string name;
  std::string scope;
  uint64_t live_count = 0;
  uint64_t live_bytes = 0;
  uint64_t borrowed_bytes = 0;  // the part of live_bytes that the objects only point at
  double bytes_per_second = 0;
  double count_per_second = 0;
  record::Accuracy accuracy = record::Accuracy::kExact;
  record::Origin origin = record::Origin::kAgent;
  record::Containment containment;
  std::optional<Frame> site;
  std::vector<Frame> stack;
  std::vector<Related> related;
  std::vector<uint32_t> series;         // in its process's recording, sorted
  std::vector<record::Holder> holders;  // largest first, or the oldest copy first
  Duration walked_at{};                 // their figures are of that moment
  std::string keeper;                   // the user's collection on the first path, if there is one
  uint64_t final_bytes = 0;             // what a bounded container will hold when it is full
  std::string detail;
  std::string advice;
  bool is_inferred = false;   // some or all of it was made on another thread than the site's
  size_t process = 0;         // in Report::processes; a process id alone is not unique
  std::vector<Share> shares;  // largest first, once findings are grouped by site
};

// Live objects of one type.
struct Holding {
  std::string type;
  std::string space;
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t borrowed_bytes = 0;
  record::Accuracy accuracy = record::Accuracy::kExact;
};

struct ScopeUse {
  std::string path;
  std::string space;
  record::Reading reading;
  bool growing = false;
};

struct Part {
  std::string name;
  uint64_t bytes = 0;
};

// Of one memory space. The parts add up to `bytes`, which for the host is the resident memory.
struct Account {
  std::string space;
  uint64_t bytes = 0;
  uint64_t capacity_bytes = 0;  // of a device, where the driver was asked
  std::vector<Part> parts;
  bool is_in_host_memory = false;  // its resident pages are the host's kSharedWithSpacesPart
};

struct Moment {
  Duration time{};
  std::vector<Account> accounts;
};

// From this moment of the timeline on, so many bytes are live.
struct Step {
  size_t moment = 0;
  uint64_t bytes = 0;
};

// The objects of one type that one stack made.
struct StackUse {
  std::string type;
  std::string space;
  record::Accuracy accuracy = record::Accuracy::kExact;
  std::vector<uint32_t> frames;  // in Profile::frames, innermost first
  std::optional<size_t> site;    // in `frames`
  bool leaking = false;          // its site has a leak of this type
  bool overlaps = false;         // borrowed, or what an engine makes its objects of, so another stack may count it too
  uint64_t live_count = 0;
  uint64_t live_bytes = 0;
  std::vector<Step> steps;

  uint64_t bytes_at(size_t moment) const;
};

struct Profile {
  std::vector<Frame> frames;
  std::vector<StackUse> stacks;
  size_t settled_moment = 0;  // the last before the process began to exit
};

// What one walk of the heap cost the program.
struct Pause {
  Duration time{};
  Duration longest{};
  Duration total{};
};

// What most likely made a process's memory run out, or was happening when it crashed.
enum class Cause { kUnknown, kLeaking, kSpike, kLoad, kRefusal };

struct ProcessReport {
  record::ProcessInfo process;
  record::Ending ending = record::Ending::kOpen;
  Duration duration{};
  // Just before the process began to exit: what it frees on the way out says nothing about its life.
  uint64_t resident_bytes = 0;
  uint64_t peak_resident_bytes = 0;
  // Its share of the pages, while it ran beside the others. It is the resident memory where no fork has happened.
  uint64_t proportional_bytes = 0;
  bool is_seen_from_outside = false;
  uint64_t resident_at_end = 0;     // the account is of the last survey, which may be earlier
  uint64_t resident_at_attach = 0;  // zero if it was watched from its start
  record::Fate fate;
  Cause cause = Cause::kUnknown;
  bool is_running = false;
  uint64_t limit_bytes = 0;                                   // zero for none
  std::optional<std::pair<double, double>> seconds_to_limit;  // the least and the most, while it leaks
  uint64_t late_allocations = 0;                              // objects and samples, after the first third of the run
  uint64_t bytes_per_thread = 0;                              // where memory follows the number of threads
  std::vector<Account> accounts;                              // the host's comes first
  std::vector<Moment> timeline;                               // a few hundred, each with the same spaces and parts
  std::vector<Related> models;                                // each followed by what was made from it
  std::vector<Holding> holdings;
  std::vector<Finding> census;  // without a kind: the other sites that `tenure why` last asked about
  std::vector<Pause> pauses;
  std::vector<ScopeUse> scopes;     // each parent before its children
  std::vector<ModelUse> residency;  // each set of models, followed by its models
  std::vector<std::string> notices;
  Profile profile;  // only with Detail::kStacks
};

// What one line of a --suppress file has hidden.
struct RuleUse {
  std::string rule;
  size_t line = 0;
  uint64_t findings = 0;
  uint64_t bytes = 0;
};

struct Report {
  Verdict verdict = Verdict::kTooShort;
  std::vector<Finding> findings;  // most important first
  std::vector<ProcessReport> processes;
  std::vector<std::string> notices;
  std::vector<RuleUse> rules;
};

// Orders the findings and gives the verdict.
void conclude(Report& report);

// Free memory that is kept from the system, which is no fault.
bool is_retention(const Finding& finding);
// That, or memory that is explained and has a limit.
bool is_harmless(const Finding& finding);

// By the kernel or by a fault, and not by being asked to end.
bool has_died(const ProcessReport& process);

// Of all processes together, with no page counted twice.
uint64_t total_bytes(const Report& report);
// One that tenure could not watch, and that is too large to leave out of the verdict. Null if there is none.
const ProcessReport* unwatched_process(const Report& report);

Language language_of(const Finding& finding);

const char* name_of(Verdict verdict);
const char* name_of(record::Accuracy accuracy);
const char* name_of(record::HolderState state);

}  // namespace tenure::report
