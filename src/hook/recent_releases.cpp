#include "hook/recent_releases.hpp"

#include <array>
#include <atomic>

#include "base/glibc_heap.hpp"
#include "base/text.hpp"
#include "hook/misuse.hpp"
#include "hook/watch.hpp"

namespace tenure::hook::recent_releases {
namespace {

struct Slot {
  std::atomic<const void*> object = nullptr;
  std::atomic<const record::Type*> type = nullptr;
  std::atomic<StackId> made_at = StackId::kUnknown;
};
constinit std::array<Slot, 4096> slots;
constinit std::atomic_flag has_doubted;

Slot& slot_for(const void* object) { return slots[mix(0, reinterpret_cast<uintptr_t>(object)) % slots.size()]; }

}  // namespace

void add(const record::Type& type, const void* object, StackId made_at) {
  Slot& slot = slot_for(object);
  slot.type = &type;
  slot.made_at = made_at;
  slot.object = object;
}

void remove(const void* object) {
  if (Slot& slot = slot_for(object); slot.object == object) slot.object = nullptr;
}

void clear() {
  for (Slot& slot : slots) slot.object = nullptr;
}

void check(const record::Type& type, const void* object) {
  Slot& slot = slot_for(object);
  if (slot.object != object || slot.type != &type) return;
  if (glibc_heap::is_surely_free(object)) {
    return report_misuse(record::kDoubleRelease, "It went on to the engine, which may have crashed.",
                         {&type, slot.made_at});
  }
  slot.made_at = StackId::kUnknown;
  notice(
      strf("The address of a released {} was released again. That may be a double release, or a new object from a "
           "call that is not watched. `tenure run --guard` tells them apart.",
           type.name));
  // If it is one, the process may be about to die.
  if (!has_doubted.test_and_set()) recorder()->snapshot_now();
}

}  // namespace tenure::hook::recent_releases
