// Asks the kernel which pages are resident, range by range, and sorts the ranges by who made them.
#include "agent/sampling/survey.hpp"

#include <sys/resource.h>
#include <algorithm>

#include "agent/sampling/address_space.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "base/arithmetic.hpp"
#include "base/cgroup.hpp"
#include "base/files.hpp"
#include "base/glibc_heap.hpp"
#include "base/proc.hpp"
#include "hook/barrier.hpp"
#include "record/relay.hpp"
#include "runtimes/runtimes.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;

// A survey gets 1 part in this many of the time.
constexpr int kRestFactor = 300;
// And this, while the resident memory is far from what the last one found.
constexpr int kRestFactorWhenStale = 150;

bool is_cancelled() { return !hook::recorder()->may_go_on(); }

uint64_t distance(uint64_t one, uint64_t other) { return saturating_sub(one, other) + saturating_sub(other, one); }

struct ResidentPages {
  std::array<uint64_t, kUses> resident{};
  std::vector<std::pair<proc::Range, uint64_t>> heaps;  // and what is resident of each
  uint64_t unknown_regions = 0;
  bool is_whole = true;
};

std::optional<ResidentPages> find_resident_pages(uint64_t anonymous_bytes) {
  // Asking costs time for each page, used or not, and a sanitizer reserves terabytes.
  const uint64_t longest_range = std::max(4 * kGiB, 16 * anonymous_bytes);
  std::vector<Interval<Use>> uses = ranges_by_use();
  ResidentPages pages;
  pages.is_whole = !std::erase_if(uses, [&](const Interval<Use>& use) { return use.end - use.begin > longest_range; });
  std::vector<proc::Range> ranges;
  ranges.reserve(uses.size());
  for (const Interval<Use>& use : uses) ranges.push_back({use.begin, use.end});
  auto bytes = proc::resident_bytes_in(ranges, 0, is_cancelled);
  if (!bytes && !is_cancelled()) bytes = hook::recorder()->relay().resident_bytes(ranges);
  if (!bytes || ranges.empty()) return std::nullopt;
  for (size_t at = 0; at < uses.size(); ++at) {
    pages.resident[uses[at].value] += (*bytes)[at];
    pages.unknown_regions += uses[at].value == kUnknown;
    if (uses[at].value == kHeap) pages.heaps.emplace_back(ranges[at], (*bytes)[at]);
  }
  return pages;
}

// Resident bytes. What the allocator does not own up to stays unexplained.
struct MallocPages {
  uint64_t live = 0;
  uint64_t free = 0;
};

// Its free figure counts pages that it has already given back, so free memory is what is resident beyond the rest.
MallocPages ask_allocator(const ResidentPages& pages) {
  const AllocatorFigures figures = allocator_figures();
  const uint64_t resident = std::min(pages.resident[kHeap] + pages.resident[kAllocator] + pages.resident[kUnknown],
                                     figures.in_use + figures.free);
  return {std::min(resident, figures.in_use), saturating_sub(resident, figures.in_use)};
}

// Under the tightest of the container's limit and the process's own. Zero for both if there is none.
record::Reading room_left(const std::string& status) {
  record::Reading room;
  const auto take = [&](uint64_t limit, uint64_t left) {
    if (!room.limit_bytes || left < room.bytes) room = {.bytes = left, .limit_bytes = limit};
  };
  if (const std::optional<ContainerMemory> container = container_memory())
    take(container->limit_bytes, container->available_bytes);
  for (const auto& [resource, figure] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      take(limit.rlim_cur, saturating_sub(limit.rlim_cur, keyed_number(status, figure).value_or(0)));
  }
  return room;
}

class Surveyor final : public record::Source {
 public:
  void prepare() override {
    const uint64_t resident = Clock::now() >= due_when_stale_ ? proc::resident_bytes() : latest_.resident;
    const bool is_stale = distance(resident, latest_.resident) > std::max(8 * kMiB, resident / 16);
    if (Clock::now() < due_ && !is_stale) return;
    const Duration before = thread_cpu_time();
    pending_ = survey();
    // A short run still gets a few.
    const Duration longest = std::clamp<Duration>(hook::recorder()->age() / 4, 1500ms, 60s);
    const Duration cost = thread_cpu_time() - before;
    due_ = Clock::now() + std::clamp<Duration>(cost * kRestFactor, 250ms, longest);
    due_when_stale_ = Clock::now() + std::clamp<Duration>(cost * kRestFactorWhenStale, 50ms, longest);
  }

  void contribute(record::Snapshot& snapshot) override {
    // The ledgers are earlier sources.
    counted_ = 0;
    for (const auto& [key, reading] : snapshot.rows) {
      if (key.subject == record::Subject::kObjects && key.space == "host")
        counted_ += saturating_sub(reading.bytes, reading.young_bytes);
    }
    if (pending_) latest_ = *std::exchange(pending_, std::nullopt);
    if (!latest_.resident) return;
    using namespace record;
    const auto add = [&](const char* type, uint64_t size, uint64_t count = 0) {
      snapshot.rows.push_back({{.type = type}, {count, size}});
    };
    add(kSurveyedResident, latest_.resident);
    add(kMallocLive, latest_.malloc.live);
    add(kMallocFree, latest_.malloc.free);
    add(kPoolPages, latest_.uses[kPool]);
    add(kManagedHeap, latest_.uses[kManaged] + latest_.uses[kInterpreted]);
    add(kThreadStacks, latest_.uses[kStack], latest_.threads);
    add(kMappedFiles, latest_.files);
    add(kOtherMappings, latest_.uses[kOther]);
    add(kSharedMemory, latest_.shared);
    add(kWrittenFilePages, latest_.written_files);
    add(kUnknownRegions, 0, latest_.unknown_regions);
    add(kAnonymous, proc::anonymous_bytes());
    if (latest_.room.limit_bytes) snapshot.rows.push_back({{.type = kRoom}, latest_.room});
    if (latest_.proportional) add(kProportional, latest_.proportional);
    for (const runtimes::HeapWalker* runtime : runtimes::heap_walkers()) {
      if (runtime->surviving_bytes) add(kSurvivors, runtime->surviving_bytes());
    }
  }

  void forget() override {
    due_ = {};
    walk_ = {};
    latest_ = {};
    pending_.reset();
  }

  // Its members are plain values, so a fork in the middle of `prepare` leaves them usable.
  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) due_ = {};
    has_forked_ = true;
  }

 private:
  struct Survey {
    uint64_t resident = 0;
    uint64_t threads = 0;
    uint64_t files = 0;
    uint64_t shared = 0;
    uint64_t written_files = 0;
    uint64_t unknown_regions = 0;
    uint64_t proportional = 0;
    record::Reading room;
    MallocPages malloc;
    std::array<uint64_t, kUses> uses{};
  };

  struct HeapWalk {
    uint64_t resident = 0;
    uint64_t counted = 0;
    MallocPages found;
    Clock::time_point time;
  };

  std::optional<Survey> survey() {
    const std::string status = proc::status();
    const auto figure = [&](const char* key) { return keyed_number(status, key).value_or(0); };
    Survey found{figure("VmRSS:"), saturating_sub(figure("Threads:"), 1), figure("RssFile:") + figure("RssShmem:"),
                 figure("RssShmem:")};
    found.room = room_left(status);
    if (has_forked_) found.proportional = proc::proportional_bytes();
    const std::optional<ResidentPages> pages = find_resident_pages(figure("RssAnon:"));
    if (is_cancelled()) return std::nullopt;
    if (!pages) {
      hook::notice(status.empty() ? "This process cannot see /proc, so its resident memory is not recorded."
                                  : "This process may not read its page map, so its account is mostly unexplained.");
      return found;
    }
    found.uses = pages->resident;
    found.malloc = allocator_is_glibc() ? walk_heaps(*pages, found.resident) : ask_allocator(*pages);
    found.malloc.live += pages->resident[kSeparateBlocks];
    uint64_t anonymous = 0;
    for (const uint64_t part : pages->resident) anonymous += part;
    // The anonymous pages outside anonymous regions are written copies of a file's pages, such as relocations.
    found.written_files = pages->is_whole ? saturating_sub(figure("RssAnon:"), anonymous) : 0;
    found.files += pages->resident[kModuleData] + pages->resident[kOwn] + found.written_files;
    found.unknown_regions = pages->unknown_regions;
    return is_cancelled() ? std::nullopt : std::optional(found);
  }

  // A walk copies most of the heap, so it is repeated only when its answer may have changed by a fiftieth.
  MallocPages walk_heaps(const ResidentPages& pages, uint64_t process_resident) {
    const uint64_t resident = pages.resident[kHeap];
    const uint64_t change = distance(resident, walk_.resident) + distance(counted_, walk_.counted);
    if (change < process_resident / 50 && Clock::now() - walk_.time < 60s) {
      return {saturating_sub(walk_.found.live + resident, walk_.resident), walk_.found.free};
    }
    // Samples go on during a walk, and what the program frees meanwhile may lie behind it.
    const uint64_t counted_before = counted_;
    MallocPages found;
    for (const auto& [heap, heap_resident] : pages.heaps) {
      // Nothing is claimed to be free in a heap that changed too fast to walk.
      const uint64_t in_use = glibc_heap::bytes_in_use(heap.begin, heap.end, is_cancelled).value_or(heap_resident);
      found.live += std::min(heap_resident, in_use);
      found.free += saturating_sub(heap_resident, in_use);
    }
    if (!is_cancelled()) walk_ = {resident, counted_before, found, Clock::now()};
    return found;
  }

  std::atomic<bool> has_forked_ = false;
  Clock::time_point due_;
  Clock::time_point due_when_stale_;
  uint64_t counted_ = 0;  // what the ledgers hold on the host, which moves when the program frees
  HeapWalk walk_;
  std::optional<Survey> pending_;
  Survey latest_;
};

}  // namespace

void start_surveying() { hook::source<Surveyor>(); }

}  // namespace tenure::agent
