// Splits a process's memory into parts, so that no byte counts twice.
#include <map>

#include "record/devices.hpp"
#include "report/detectors/caches.hpp"
#include "report/detectors/detectors.hpp"
#include "report/detectors/spaces.hpp"
#include "report/series/owners.hpp"

namespace tenure::report {
namespace {

using record::Level;
using record::Reading;
using record::Subject;

constexpr size_t kTimelinePoints = 240;

// What the series say of one space at one moment. They overlap, and most are of address space, not of pages.
struct Claims {
  std::map<std::string_view, Reading> figures;
  uint64_t objects = 0;
  uint64_t watched_arrays = 0;
  uint64_t used_in_caches = 0;
  uint64_t idle_in_caches = 0;
  uint64_t malloc_outside_engines = 0;
  uint64_t driver_allocations = 0;
  uint64_t registered = 0;
  uint64_t pool = 0;
  uint64_t engines_in_pool = 0;

  uint64_t figure(std::string_view type) const {
    const auto found = figures.find(type);
    return found == figures.end() ? 0 : found->second.bytes;
  }
  // Objects mostly live inside the caches, so the two are not added. Those that lie in the pool count as the pool.
  uint64_t engine_objects() const {
    const uint64_t all = std::max(objects, watched_arrays);
    return std::max(all - std::min(all, engines_in_pool), used_in_caches);
  }

  void add(const record::SeriesKey& key, Level level, const Reading& reading, bool from_engine) {
    const bool ours = key.origin == record::Origin::kLibrary;
    if (key.subject == Subject::kFigure) {
      figures[key.type] = reading;
    } else if (key.subject == Subject::kCache && ours) {
      pool += reading.bytes;
    } else if (key.subject == Subject::kCache && level == Level::kDriver) {
      // What is in use of it are the driver's allocations.
      driver_allocations += idle_bytes(key, reading);
      idle_in_caches += idle_bytes(key, reading);
    } else if (key.subject == Subject::kCache) {
      used_in_caches += reading.used_bytes;
      idle_in_caches += idle_bytes(key, reading);
    } else if (key.subject == Subject::kObjects && level == Level::kDriver && key.space == "pinned") {
      // Registered memory is borrowed from malloc, and pinned all the same.
      driver_allocations += reading.bytes;
      registered += key.borrowed ? reading.bytes : 0;
    } else if (key.subject != Subject::kObjects || key.borrowed || key.type == record::kMapping.name) {
      return;
    } else if (level == Level::kPoolBlocks) {
      engines_in_pool += reading.bytes;
    } else if (level == Level::kWrapper) {
      watched_arrays += reading.bytes;
    } else if (level == Level::kSystem) {
      malloc_outside_engines += from_engine ? 0 : reading.bytes;
    } else if (level == Level::kDriver) {
      driver_allocations += reading.bytes;
    } else if (!ours || key.accuracy == record::Accuracy::kDeclared) {
      objects += reading.bytes;
    }
  }
};

uint64_t take(uint64_t& from, uint64_t wanted) {
  const uint64_t taken = std::min(from, wanted);
  from -= taken;
  return taken;
}

// What other spaces have of the host's pages.
struct Lodgers {
  bool exist = false;
  uint64_t mapped = 0;      // by a driver
  uint64_t allocated = 0;   // by a software device, which may use malloc or mmap
  uint64_t registered = 0;  // by the program, from what it had allocated
};

// The survey measures pages, by who mapped them. Engines get their memory from malloc, so theirs is carved out of that.
Account host_account(const Claims& claims, Lodgers lodgers) {
  const bool surveyed = claims.figure(record::kSurveyedResident) != 0;
  Account account{"host", claims.figure(surveyed ? record::kSurveyedResident : record::kResident)};
  uint64_t left = account.bytes;
  uint64_t files = take(left, claims.figure(record::kMappedFiles));
  const uint64_t stacks = take(left, claims.figure(record::kThreadStacks));
  const uint64_t managed = take(left, claims.figure(record::kManagedHeap));
  const uint64_t pool = take(left, surveyed ? claims.figure(record::kPoolPages) : claims.pool);
  uint64_t mappings = take(left, claims.figure(record::kOtherMappings));
  const uint64_t free = take(left, claims.figure(record::kMallocFree));
  uint64_t live = take(left, surveyed ? claims.figure(record::kMallocLive) : claims.engine_objects());
  uint64_t shared = take(files, claims.figure(record::kSharedMemory));
  uint64_t lodged = 0;
  const auto lodge = [&](uint64_t bytes, std::initializer_list<uint64_t*> likeliest_first) {
    for (uint64_t* part : likeliest_first) lodged += take(bytes, take(*part, bytes));
  };
  lodge(lodgers.registered, {&live, &mappings, &shared});
  const uint64_t outside_engines =
      take(live, claims.malloc_outside_engines - std::min(claims.malloc_outside_engines, lodged));
  lodge(lodgers.mapped, {&shared, &mappings});
  lodge(lodgers.allocated, {&shared, &live, &mappings});
  files += shared;
  const uint64_t objects = take(live, claims.engine_objects());
  const uint64_t caches = take(live, claims.idle_in_caches);
  account.parts = {{"engine_objects", objects},  {"engine_caches", caches},
                   {"tenure_pool", pool},        {"malloc_live", outside_engines + live},
                   {kMallocFreePart, free},      {"managed_heap", managed},
                   {"thread_stacks", stacks},    {"mapped_files", files},
                   {"other_mappings", mappings}, {"unexplained", left}};
  if (lodgers.exist) account.parts.insert(account.parts.end() - 1, {kSharedWithSpacesPart, lodged});
  return account;
}

Account device_account(const std::string& space, const Claims& claims) {
  const auto usage = claims.figures.find(record::kDeviceUsed);
  Reading asked = usage == claims.figures.end() ? Reading{} : usage->second;
  // The context, and other processes: what the driver counted beyond us when it was last asked.
  take(asked.bytes, asked.used_bytes + claims.pool);
  uint64_t live = std::max(claims.driver_allocations, claims.engine_objects());
  Account account{space, live + claims.pool + asked.bytes, asked.limit_bytes};
  const uint64_t objects = take(live, claims.engine_objects());
  const uint64_t caches = take(live, claims.idle_in_caches);
  account.parts = {{"engine_objects", objects},
                   {"engine_caches", caches},
                   {"tenure_pool", claims.pool},
                   {"driver_allocations", live},
                   {"unexplained", asked.bytes}};
  return account;
}

// For each sample: the host's account, then one for each other space that the process ever used.
std::vector<std::vector<Account>> accounts_at(const record::ProcessRecording& recording,
                                              std::span<const size_t> samples) {
  std::map<std::string, std::vector<Claims>> by_space{{"host", std::vector<Claims>(samples.size())}};
  constexpr size_t kMostSpaces = 128;
  constexpr size_t kMostFigures = 1024;
  size_t figures = 0;
  for (const record::Series& series : recording.series) {
    if (series.key.subject == Subject::kFigure && ++figures > kMostFigures) continue;
    if (by_space.size() == kMostSpaces && !by_space.contains(series.key.space)) continue;
    std::vector<Claims>& claims = by_space.try_emplace(series.key.space, samples.size()).first->second;
    const Level level = containment_of(series.key).level;
    const bool from_engine = level == Level::kSystem && !engine_in(recording, series.key.stack).empty();
    const std::vector<Reading> readings = series.at(samples);
    for (size_t at = 0; at < samples.size(); ++at) {
      if (readings[at] != Reading{}) claims[at].add(series.key, level, readings[at], from_engine);
    }
  }
  std::vector<std::vector<Account>> accounts(samples.size(), std::vector<Account>(1));
  std::vector<Lodgers> lodgers(samples.size());
  // A recording of the first release keeps the host's parts that it was reported with.
  const bool states_containment = std::ranges::any_of(
      recording.series, [](const record::Series& series) { return series.key.containment.level != Level::kUnstated; });
  for (const auto& [space, claims] : by_space) {
    if (space == "host") continue;
    const bool is_in_host = is_in_host_memory(recording, space);
    for (size_t at = 0; at < samples.size(); ++at) {
      Account& account = accounts[at].emplace_back(device_account(space, claims[at]));
      account.is_in_host_memory = is_in_host;
      if (!states_containment) continue;
      lodgers[at].exist |= is_in_host;
      // An integrated device's pages are the kernel's, and mostly not among the process's resident ones.
      if (claims[at].figures.contains(record::kSoftwareDevice)) {
        lodgers[at].allocated += account.bytes;
      } else if (space == "pinned") {
        // A software device pins nothing: it allocates that too.
        const bool is_by_software = std::ranges::any_of(
            by_space, [&](const auto& other) { return other.second[at].figures.contains(record::kSoftwareDevice); });
        (is_by_software ? lodgers[at].allocated : lodgers[at].mapped) +=
            account.bytes - std::min(account.bytes, claims[at].registered);
        lodgers[at].registered += claims[at].registered;
      }
    }
  }
  for (size_t at = 0; at < samples.size(); ++at) accounts[at].front() = host_account(by_space["host"][at], lodgers[at]);
  return accounts;
}

}  // namespace

void build_accounts(Analysis& analysis) {
  const record::ProcessRecording& recording = analysis.history.recording();
  ProcessReport& process = analysis.process;
  const size_t settled = analysis.history.settled_samples(1).back();
  std::vector<size_t> samples;
  for (size_t sample = 0; sample < recording.times.size(); ++sample) {
    const bool due = samples.empty() ||
                     recording.times[sample] - recording.times[samples.back()] >= process.duration / kTimelinePoints;
    if (due && samples.size() <= kTimelinePoints) samples.push_back(sample);
  }
  const auto place = std::ranges::lower_bound(samples, settled);
  const auto settled_at = static_cast<size_t>(place - samples.begin());
  if (place == samples.end() || *place != settled) samples.insert(place, settled);
  std::vector<std::vector<Account>> accounts = accounts_at(recording, samples);
  process.accounts = accounts[settled_at];
  process.resident_bytes = process.accounts.front().bytes;
  process.peak_resident_bytes = std::max(process.peak_resident_bytes, process.resident_bytes);
  for (size_t at = 0; at < samples.size() && !recording.times.empty(); ++at) {
    process.timeline.push_back({recording.times[samples[at]], std::move(accounts[at])});
  }
}

}  // namespace tenure::report
