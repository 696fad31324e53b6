#pragma once

#include <functional>
#include <string>

#include "record/snapshot.hpp"

namespace tenure::hook {

// Something that a hook saw being made.
struct Object {
  const record::Type* type;
  StackId stack = StackId::kUnknown;
  uint64_t bytes = 0;
  std::string space = "host";
  record::Accuracy accuracy = record::Accuracy::kExact;
  bool borrowed = false;
  uint64_t model = 0;     // the same for all copies of one model
  std::string_view name;  // of that model
  bool is_work = true;    // what a runtime makes for itself does not show that the program is busy
};

// The ledger's key for an object whose address may be another's too, as a tensor's is its segment's, or for a driver's
// handle. A walk looks for the address itself, and takes no memory to lie there.
inline constexpr uintptr_t kHandleBit = uintptr_t{1} << 62;
inline const void* as_handle(const void* address) {
  return reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) | kHandleBit);
}
inline uintptr_t address_of(const void* key) { return reinterpret_cast<uintptr_t>(key) & ~kHandleBit; }

// An address in a table of tenure's own, which a walk would otherwise take for its holder. These sort as addresses do.
class Hidden {
 public:
  static constexpr uintptr_t kBit = uintptr_t{1} << 61;

  explicit Hidden(uintptr_t address) : word_(address ^ kBit) {}
  explicit Hidden(const void* address) : Hidden(reinterpret_cast<uintptr_t>(address)) {}
  const void* get() const { return reinterpret_cast<const void*>(word_ ^ kBit); }
  // The ledger's key for an object that the program knows by no such address, so that no walk looks for it.
  const void* as_key() const { return reinterpret_cast<const void*>(word_); }
  auto operator<=>(const Hidden&) const = default;

 private:
  uintptr_t word_;
};

// One that is alive, for a walk of the heap.
struct LiveObject {
  uintptr_t address;
  uint64_t length;  // of the memory at that address; zero for a handle, whose bytes lie elsewhere
  uint64_t count;   // what it stands for, where it was sampled
  uint64_t bytes;
  Clock::time_point born;
  bool is_mapping = false;
};

// Gets each live object of a series that `wants` gave a number for. It may be called under a lock of the hooks.
struct Census {
  std::function<std::optional<uint32_t>(const record::SeriesKey&)> wants;
  std::function<void(uint32_t series, const LiveObject&)> visit;
};

}  // namespace tenure::hook
