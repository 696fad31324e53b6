#include "agent/sampling/address_space.hpp"

#include <algorithm>

#include "agent/sampling/allocator_figures.hpp"
#include "agent/sampling/mmap_hooks.hpp"
#include "base/cpu.hpp"
#include "base/glibc_heap.hpp"
#include "base/modules.hpp"
#include "base/own_heap.hpp"
#include "base/proc.hpp"
#include "hook/symbols.hpp"

namespace tenure::agent {
namespace {

using glibc_heap::kHeapSize;

Use use_by(Author author) {
  if (author == Author::kRuntime || author == Author::kInterpreter)
    return author == Author::kRuntime ? kManaged : kInterpreted;
  return author == Author::kAllocator ? kAllocator : author == Author::kTenure ? kPool : kOther;
}

// What a heap gains after a fork is a region of its own.
std::vector<proc::Region> regions_with_whole_heaps() {
  std::vector<proc::Region> regions;
  for (const proc::Region& region : proc::anonymous_regions()) {
    proc::Region* last = regions.empty() || regions.back().end != region.begin ? nullptr : &regions.back();
    const bool goes_on =
        last && (last->is_first_heap ? region.is_first_heap
                                     : last->begin % kHeapSize == 0 && region.end - last->begin <= kHeapSize);
    if (goes_on) {
      last->end = region.end;
    } else {
      regions.push_back(region);
    }
  }
  return regions;
}

}  // namespace

// Later layers cover earlier ones. The kernel joins neighbouring regions, so one region may have several uses.
std::vector<Interval<Use>> ranges_by_use() {
  const std::vector<proc::Region> regions = regions_with_whole_heaps();
  const std::vector<uintptr_t> tops = proc::stack_tops();
  IntervalMap<Use> uses(std::pmr::new_delete_resource());
  for (const proc::Region& region : regions) {
    // A late agent did not see who else has mapped memory at such an address.
    const bool heap = region.is_first_heap ||
                      (hook::came_late() ? glibc_heap::starts_at(region.begin) : region.begin % kHeapSize == 0);
    uses.assign(region.begin, region.end, heap ? kHeap : region.is_first_stack ? kStack : kUnknown);
    if (const std::optional<Module> module = module_still_at(reinterpret_cast<void*>(region.begin))) {
      const uintptr_t data_end = (module->segment_end + cpu::page_size() - 1) & ~(cpu::page_size() - 1);
      uses.assign(region.begin, std::min(region.end, data_end), kModuleData);
    }
    const auto above = std::ranges::upper_bound(tops, region.end);
    if (!heap && above != tops.begin() && *(above - 1) > region.begin) uses.assign(region.begin, *(above - 1), kStack);
  }
  for (const auto& [begin, end, author] : anonymous_mappings()) uses.assign(begin, end, use_by(author));
  for (const auto& [begin, end] : own_heap::chunks()) uses.assign(begin, end, kOwn);
  for (const auto& [begin, end] : pages_about_mappings()) uses.assign(begin, end, kOwn);

  std::vector<Interval<Use>> ranges;
  for (const proc::Region& region : regions) {
    uses.for_each(region.begin, region.end, [&](Interval<Use> range) {
      if (range.value == kHeap && !region.is_first_heap && range.end - range.begin > 64 * kHeapSize)
        range.value = kUnknown;
      // Full heaps can adjoin.
      for (; range.value == kHeap && !region.is_first_heap && range.end - range.begin > kHeapSize;
           range.begin += kHeapSize)
        ranges.push_back({range.begin, range.begin + kHeapSize, kHeap});
      if ((range.value == kUnknown || range.value == kHeap) && allocator_is_glibc()) {
        const uintptr_t end = glibc_heap::end_of_separate_blocks(range.begin, range.end);
        if (end != range.begin) ranges.push_back({std::exchange(range.begin, end), end, kSeparateBlocks});
      }
      if (range.begin < range.end) ranges.push_back(range);
    });
  }
  return ranges;
}

}  // namespace tenure::agent
