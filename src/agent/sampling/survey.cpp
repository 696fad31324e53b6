// Asks the kernel which pages are resident, range by range, and sorts the ranges by who made them.
#include "agent/sampling/survey.hpp"

#include <algorithm>

#include "agent/sampling/address_space.hpp"
#include "agent/sampling/allocator_figures.hpp"
#include "base/files.hpp"
#include "base/glibc_heap.hpp"
#include "base/proc.hpp"
#include "hook/barrier.hpp"
#include "record/relay.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;

// A survey gets 1 part in this many of the time.
constexpr int kRestFactor = 300;

bool is_cancelled() { return !hook::recorder()->may_go_on(); }

uint64_t less(uint64_t whole, uint64_t part) { return whole - std::min(whole, part); }

struct Pages {
  std::array<uint64_t, kUses> resident{};
  std::vector<std::pair<proc::Range, uint64_t>> heaps;  // and what is resident of each
  bool is_whole = true;
};

std::optional<Pages> find_resident_pages(uint64_t anonymous_bytes) {
  // Asking costs time for each page, used or not, and a sanitizer reserves terabytes.
  const uint64_t longest_range = std::max(4 * kGiB, 16 * anonymous_bytes);
  std::vector<Interval<Use>> uses = ranges_by_use();
  Pages pages;
  pages.is_whole = !std::erase_if(uses, [&](const Interval<Use>& use) { return use.end - use.begin > longest_range; });
  std::vector<proc::Range> ranges;
  ranges.reserve(uses.size());
  for (const Interval<Use>& use : uses) ranges.push_back({use.begin, use.end});
  auto bytes = proc::resident_bytes_in(ranges, 0, is_cancelled);
  if (!bytes && !is_cancelled()) bytes = hook::recorder()->relay().resident_bytes(ranges);
  if (!bytes || ranges.empty()) return std::nullopt;
  for (size_t at = 0; at < uses.size(); ++at) {
    pages.resident[uses[at].value] += (*bytes)[at];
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
MallocPages ask_allocator(const Pages& pages) {
  const AllocatorFigures figures = allocator_figures();
  const uint64_t resident = std::min(pages.resident[kHeap] + pages.resident[kAllocator] + pages.resident[kUnknown],
                                     figures.in_use + figures.free);
  return {std::min(resident, figures.in_use), less(resident, figures.in_use)};
}

class Surveyor final : public record::Source {
 public:
  void prepare() override {
    if (Clock::now() < due_) return;
    const Duration before = thread_cpu_time();
    pending_ = survey();
    // A short run still gets a few.
    const Duration longest = std::clamp<Duration>(hook::recorder()->age() / 4, 1500ms, 60s);
    due_ = Clock::now() + std::clamp<Duration>((thread_cpu_time() - before) * kRestFactor, 250ms, longest);
  }

  void contribute(record::Snapshot& snapshot) override {
    // The ledgers are earlier sources.
    counted_ = 0;
    for (const auto& [key, reading] : snapshot.rows) {
      if (key.subject == record::Subject::kObjects && key.space == "host")
        counted_ += less(reading.bytes, reading.young_bytes);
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
  }

  // Its members are plain values, so a fork in the middle of `prepare` leaves them usable.
  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) due_ = {};
  }

 private:
  struct Survey {
    uint64_t resident = 0;
    uint64_t threads = 0;
    uint64_t files = 0;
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
    Survey found{figure("VmRSS:"), less(figure("Threads:"), 1), figure("RssFile:") + figure("RssShmem:")};
    const std::optional<Pages> pages = find_resident_pages(figure("RssAnon:"));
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
    found.files += pages->resident[kModuleData] + pages->resident[kOwn] +
                   (pages->is_whole ? less(figure("RssAnon:"), anonymous) : 0);
    return is_cancelled() ? std::nullopt : std::optional(found);
  }

  // A walk copies most of the heap, so it is repeated only when its answer may have changed by a fiftieth.
  MallocPages walk_heaps(const Pages& pages, uint64_t process_resident) {
    const uint64_t resident = pages.resident[kHeap];
    const auto distance = [](uint64_t one, uint64_t other) { return less(one, other) + less(other, one); };
    const uint64_t change = distance(resident, walk_.resident) + distance(counted_, walk_.counted);
    if (change < process_resident / 50 && Clock::now() - walk_.time < 60s) {
      return {less(walk_.found.live + resident, walk_.resident), walk_.found.free};
    }
    MallocPages found;
    for (const auto& [heap, heap_resident] : pages.heaps) {
      // Nothing is claimed to be free in a heap that changed too fast to walk.
      const uint64_t in_use = glibc_heap::bytes_in_use(heap.begin, heap.end, is_cancelled).value_or(heap_resident);
      found.live += std::min(heap_resident, in_use);
      found.free += less(heap_resident, in_use);
    }
    if (!is_cancelled()) walk_ = {resident, counted_, found, Clock::now()};
    return found;
  }

  Clock::time_point due_;
  uint64_t counted_ = 0;  // what the ledgers hold on the host, which moves when the program frees
  HeapWalk walk_;
  std::optional<Survey> pending_;
  Survey latest_;
};

}  // namespace

void start_surveying() { hook::source<Surveyor>(); }

}  // namespace tenure::agent
