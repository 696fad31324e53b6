// Asks the kernel which pages are resident, range by range, and sorts the ranges by who made them.
#include "agent/sampling/survey.hpp"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "base/cpu.hpp"
#include "base/files.hpp"
#include "base/modules.hpp"
#include "hook/barrier.hpp"

namespace tenure::agent {
namespace {

using namespace std::chrono_literals;

using cpu::kPageSize;
// Each of glibc's per-thread heaps starts at a multiple of this.
constexpr uintptr_t kHeapSize = 64 * kMiB;
// A survey locks the address space and malloc's arenas in turn, so it gets 1 part in this many of the time.
constexpr int kRestFactor = 300;

enum Use { kUnknown, kHeap, kAllocator, kStack, kModuleData, kManaged, kPool, kOther, kUses };

struct Region {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  std::string_view name;
};

// The private regions that have no file and can be read.
std::vector<Region> anonymous_regions(std::string_view maps) {
  std::vector<Region> regions;
  while (!maps.empty()) {
    std::string_view line = maps.substr(0, maps.find('\n'));
    maps.remove_prefix(std::min(maps.size(), line.size() + 1));
    std::array<std::string_view, 6> words;  // range, permissions, offset, device, inode, name
    for (std::string_view& word : words) {
      word = line.substr(0, line.find(' '));
      line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ', word.size())));
    }
    if (!words[1].starts_with('r') || !words[1].ends_with('p') || words[4] != "0" || words[5].starts_with("[v"))
      continue;
    Region region{.name = words[5]};
    const char* end = words[0].data() + words[0].size();
    const char* dash = std::from_chars(words[0].begin(), end, region.begin, 16).ptr;
    if (dash != end) std::from_chars(dash + 1, end, region.end, 16);
    regions.push_back(region);
  }
  return regions;
}

uint64_t resident_between(uintptr_t begin, uintptr_t end) {
  std::array<unsigned char, 32768> pages;
  uint64_t count = 0;
  for (uintptr_t length = 0; begin < end; begin += length) {
    length = std::min(end - begin, pages.size() * kPageSize);
    if (mincore(reinterpret_cast<void*>(begin), length, pages.data()) != 0) continue;
    for (size_t page = 0; page < length / kPageSize; ++page) count += pages[page] & 1;
  }
  return count * kPageSize;
}

// glibc keeps a thread's descriptor at the top of its stack, and tells the kernel of a list that is in there.
std::vector<uintptr_t> stack_tops() {
  std::vector<uintptr_t> tops;
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  while (const dirent* task = tasks ? readdir(tasks.get()) : nullptr) {
    const long thread = std::strtol(task->d_name, nullptr, 10);
    uintptr_t list = 0;
    size_t length = 0;
    if (thread > 0 && thread != getpid() && syscall(SYS_get_robust_list, thread, &list, &length) == 0 && list) {
      tops.push_back((list | (kPageSize - 1)) + 1);
    }
  }
  std::ranges::sort(tops);
  return tops;
}

Use use_by(Author author) {
  if (author == Author::kRuntime || author == Author::kInterpreter) return kManaged;
  return author == Author::kAllocator ? kAllocator : author == Author::kTenure ? kPool : kOther;
}

std::array<uint64_t, kUses> resident_by_use() {
  const std::string maps = read_file("/proc/thread-self/maps", 8 * kMiB).value_or("");
  const std::vector<Region> regions = anonymous_regions(maps);
  const std::vector<uintptr_t> tops = stack_tops();
  // Later layers cover earlier ones. The kernel joins neighbouring regions, so one region may have several uses.
  IntervalMap<Use> uses(std::pmr::new_delete_resource());
  for (const Region& region : regions) {
    const bool heap =
        region.name == "[heap]" || (region.begin % kHeapSize == 0 && region.end - region.begin <= kHeapSize);
    uses.assign(region.begin, region.end, heap ? kHeap : region.name == "[stack]" ? kStack : kUnknown);
    if (const std::optional<Module> module = heap ? std::nullopt : module_at(reinterpret_cast<void*>(region.begin))) {
      uses.assign(region.begin, std::min(region.end, (module->segment_end + kPageSize - 1) & ~(kPageSize - 1)),
                  kModuleData);
    }
    const auto above = std::ranges::upper_bound(tops, region.end);
    if (!heap && above != tops.begin() && *(above - 1) > region.begin) uses.assign(region.begin, *(above - 1), kStack);
  }
  for (const auto& [begin, end, author] : anonymous_mappings()) uses.assign(begin, end, use_by(author));
  std::array<uint64_t, kUses> bytes{};
  for (const Region& region : regions) {
    uses.for_each(region.begin, region.end,
                  [&](const Interval<Use>& range) { bytes[range.value] += resident_between(range.begin, range.end); });
  }
  return bytes;
}

uint64_t less(uint64_t whole, uint64_t part) { return whole - std::min(whole, part); }

std::vector<record::Row> survey() {
  const std::array<uint64_t, kUses> bytes = resident_by_use();
  const std::string status = read_file("/proc/thread-self/status").value_or("");
  const auto figure = [&](const char* key) { return keyed_number(status, key).value_or(0); };
  uint64_t anonymous = 0;
  for (const uint64_t part : bytes) anonymous += part;

  // What the allocator does not own up to stays unexplained. Its free figure counts pages that it has already given
  // back, so free memory is taken as what is resident beyond the blocks in use.
  const AllocatorFigures allocator = allocator_figures();
  const uint64_t in_heaps =
      std::min(bytes[kHeap] + bytes[kAllocator] + (allocator.has_separate_blocks ? 0 : bytes[kUnknown]),
               allocator.in_use + allocator.free);
  const uint64_t free = less(in_heaps, allocator.in_use);
  const uint64_t live = in_heaps - free + std::min(bytes[kUnknown], allocator.in_separate_blocks);
  // The anonymous pages outside anonymous regions are written copies of a file's pages, such as relocations.
  const uint64_t files =
      figure("RssFile:") + figure("RssShmem:") + bytes[kModuleData] + less(figure("RssAnon:"), anonymous);

  using namespace record;
  const auto row = [](const char* type, uint64_t size, uint64_t count = 0) {
    return Row{{.type = type}, {count, size}};
  };
  return {row(kSurveyedResident, figure("VmRSS:")),
          row(kMallocLive, live),
          row(kMallocFree, free),
          row(kPoolPages, bytes[kPool]),
          row(kManagedHeap, bytes[kManaged]),
          row(kThreadStacks, bytes[kStack], less(figure("Threads:"), 1)),
          row(kMappedFiles, files),
          row(kOtherMappings, bytes[kOther])};
}

class Surveyor final : public record::Source {
 public:
  void contribute(record::Snapshot& snapshot) override {
    if (Clock::now() >= due_) {
      const Duration before = thread_cpu_time();
      rows_ = survey();
      // A short run still gets a few.
      const Duration longest = std::clamp<Duration>(hook::recorder()->age() / 4, 1500ms, 60s);
      due_ = Clock::now() + std::clamp<Duration>((thread_cpu_time() - before) * kRestFactor, 250ms, longest);
    }
    snapshot.rows.insert(snapshot.rows.end(), rows_.begin(), rows_.end());
  }

  void before_fork() override {}
  void after_fork(bool in_child) override {
    if (in_child) due_ = {};
  }

 private:
  Clock::time_point due_;
  std::vector<record::Row> rows_;
};

}  // namespace

void start_surveying() { hook::source<Surveyor>(); }

}  // namespace tenure::agent
