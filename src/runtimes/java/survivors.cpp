#include "runtimes/java/survivors.hpp"

#include <array>
#include <atomic>
#include <string_view>

#include "base/system.hpp"
#include "runtimes/java/hotspot.hpp"

namespace tenure::runtimes::java {
namespace {

struct Prologue {
  uint32_t magic;
  uint8_t byte_order, major, minor, is_accessible;
  int32_t used, overflow;
  int64_t changed_at;
  int32_t first_entry, entries;
};

struct Entry {
  int32_t length, name, vector_length;
  char type, flags, units, variability;
  int32_t data;
};

constexpr std::string_view kCounters[] = {"sun.gc.generation.0.space.1.used", "sun.gc.generation.0.space.2.used",
                                          "sun.gc.generation.1.space.0.used"};

constinit std::array<std::atomic<uintptr_t>, std::size(kCounters)> counters{};

// Through the kernel, since the JVM unmaps them when it ends.
template <class Value>
Value read(uintptr_t address) {
  Value value{};
  system::read_memory(address, &value, sizeof value);
  return value;
}

}  // namespace

void find_heap_counters() {
  constexpr uint32_t kMagic = 0xc0c0feca;
  const auto start = reinterpret_cast<uintptr_t>(HotSpot::static_pointer("PerfMemory", "_start"));
  const auto prologue = start ? read<Prologue>(start) : Prologue{};
  if (prologue.magic != kMagic || prologue.major != 2) return;
  uintptr_t address = start + static_cast<uint32_t>(prologue.first_entry);
  for (int32_t left = prologue.entries; left > 0; --left) {
    const auto entry = read<Entry>(address);
    auto name = read<std::array<char, 40>>(address + static_cast<uint32_t>(entry.name));
    name.back() = '\0';
    for (size_t at = 0; at < counters.size(); ++at) {
      if (entry.type == 'J' && kCounters[at] == name.data()) counters[at] = address + static_cast<uint32_t>(entry.data);
    }
    address += static_cast<uint32_t>(entry.length);
  }
}

uint64_t surviving_bytes() {
  uint64_t bytes = 0;
  for (const uintptr_t counter : counters) bytes += counter ? read<uint64_t>(counter) : 0;
  return bytes;
}

}  // namespace tenure::runtimes::java
