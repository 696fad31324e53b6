#include "hook/guard.hpp"

#include <array>
#include <cstdlib>
#include <deque>
#include <unordered_map>
#include <utility>

#include "base/native_stack.hpp"
#include "hook/barrier.hpp"
#include "hook/frees.hpp"
#include "hook/locked_source.hpp"
#include "hook/symbols.hpp"
#include "record/environment.hpp"

namespace tenure::hook {
namespace {

// An engine's old name for a release may call the new one, which is no second release.
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* being_destroyed = nullptr;

constinit std::atomic<StackId (*)()> stack_source = nullptr;

StackId here() {
  const auto capture = stack_source.load();
  return capture ? capture() : capture_native_stack(recorder()->stacks(), unload_generation());
}

struct Destroying {
  explicit Destroying(const void* object) : outer(std::exchange(being_destroyed, object)) {}
  ~Destroying() { being_destroyed = outer; }
  const void* outer;
};

void report(const char* kind, const char* type, const char* detail, std::vector<record::Party> parties) {
  std::erase_if(parties, [](const record::Party& party) { return party.stack == StackId::kUnknown; });
  observe(
      [&] { report_incident({.kind = kind, .type = type, .detail = detail, .stack = here(), .parties = parties}); });
}

// Without the guard, recent releases are remembered cheaply: no stack is taken, and a collision forgets one.
struct Recent {
  std::atomic<const void*> address = nullptr;
  std::atomic<StackId> made_at = StackId::kUnknown;
};
constinit std::array<Recent, 4096> recents;

Recent& recent(const void* address) { return recents[mix(0, reinterpret_cast<uintptr_t>(address)) % recents.size()]; }

void note_release(const char* type, const void* object) {
  Recent& slot = recent(object);
  if (const std::optional<StackId> made_at = ledger().remove(object)) {
    slot.made_at = *made_at;
    slot.address = object;
  } else if (slot.address == object) {
    report(record::kDoubleRelease, type, "It went on to the engine, which may have crashed.",
           {{.role = "made", .stack = slot.made_at}});
  }
}

class Guard final : public LockedSource {
 public:
  void release(const char* type, void* object, std::function<void()> destroy) {
    StackId released_at = StackId::kUnknown;
    std::optional<StackId> made_at;
    observe([&] {
      released_at = here();
      made_at = ledger().remove(object);
    });
    std::unique_lock lock(mutex_);
    State& state = states_[object];
    if (is_released(state)) {
      std::vector<record::Party> earlier{{.role = "first released", .stack = state.released_at},
                                         {.role = "made", .stack = state.made_at}};
      lock.unlock();
      return report(record::kDoubleRelease, type, "The guard ignored it.", std::move(earlier));
    }
    state.released = true;
    state.released_at = released_at;
    state.made_at = made_at.value_or(StackId::kUnknown);
    state.type = type;
    if (state.uses == 0) {
      lock.unlock();
      return destroy_and_quarantine(object, destroy);
    }
    state.put_off = std::move(destroy);
    lock.unlock();
    report(record::kReleaseInUse, type, "The guard put it off until the use had ended.",
           {{.role = "made", .stack = made_at.value_or(StackId::kUnknown)}});
  }

  bool begin_use(const void* object) {
    std::unique_lock lock(mutex_);
    State& state = states_[object];
    if (!is_released(state)) return ++state.uses;
    const char* type = state.type;
    std::vector<record::Party> earlier{{.role = "released", .stack = state.released_at},
                                       {.role = "made", .stack = state.made_at}};
    lock.unlock();
    report(record::kReleaseInUse, type, "This call came after the release, and the guard failed it.",
           std::move(earlier));
    return false;
  }

  void end_use(const void* object) {
    std::unique_lock lock(mutex_);
    const auto entry = states_.find(object);
    if (entry == states_.end() || --entry->second.uses > 0) return;
    const std::function<void()> destroy = std::exchange(entry->second.put_off, nullptr);
    if (!destroy) states_.erase(entry);
    lock.unlock();
    if (destroy) destroy_and_quarantine(const_cast<void*>(object), destroy);
  }

  void forget(const void* object) {
    const std::lock_guard lock(mutex_);
    const auto entry = states_.find(object);
    if (entry != states_.end() && entry->second.released && entry->second.uses == 0) states_.erase(entry);
  }

 private:
  // About 200 bytes each for values, whose data is freed at once.
  static constexpr size_t kMostRemembered = 65'536;

  struct State {
    unsigned uses = 0;
    bool released = false;
    bool address_is_free = false;  // the engine's free did not pass the agent
    StackId made_at = StackId::kUnknown;
    StackId released_at = StackId::kUnknown;
    const char* type = nullptr;
    std::function<void()> put_off;
  };

  // Once watching has stopped, nobody says when a free address is taken again.
  static bool is_released(State& state) {
    if (state.address_is_free && !watching()) state = {};
    return state.released;
  }

  // The object's own few bytes stay allocated, so that no new object can take its address.
  void destroy_and_quarantine(void* object, const std::function<void()>& destroy) {
    bool kept = false;
    {
      const Destroying destroying(object);
      BlockKeeper keeper(object);
      destroy();
      kept = keeper.has_kept();
    }
    std::unique_lock lock(mutex_);
    if (const auto entry = states_.find(object); entry != states_.end()) entry->second.address_is_free = !kept;
    quarantine_.emplace_back(object, kept);
    if (quarantine_.size() <= kMostRemembered) return;
    const auto [oldest, is_kept] = quarantine_.front();
    quarantine_.pop_front();
    const auto entry = states_.find(oldest);
    if (entry != states_.end() && (is_kept || entry->second.address_is_free)) states_.erase(entry);
    lock.unlock();
    if (is_kept) std::free(oldest);
  }

  std::unordered_map<const void*, State> states_;
  std::deque<std::pair<void*, bool>> quarantine_;
};

}  // namespace

void locate_misuse_with(StackId (*capture)()) { stack_source = capture; }

bool guarding() {
  static const bool asked = [] {
    const char* value = std::getenv(record::kGuardVariable);
    return value && std::string_view(value) == "1";
  }();
  return asked;
}

void release_once(const record::Type& type, void* object, std::function<void()> destroy) {
  if (!object || object == being_destroyed) return destroy();
  if (guarding()) {
    const Unsampled own_work;
    return source<Guard>().release(type.name, object, std::move(destroy));
  }
  observe([&] { note_release(type.name, object); });
  const Destroying destroying(object);
  destroy();
}

void forget_release(const void* address) {
  if (guarding()) return source<Guard>().forget(address);
  if (Recent& slot = recent(address); slot.address == address) slot.address = nullptr;
}

bool begin_use(const void* object) {
  const Unsampled own_work;
  return !guarding() || source<Guard>().begin_use(object);
}

void end_use(const void* object) {
  const Unsampled own_work;
  if (guarding()) source<Guard>().end_use(object);
}

}  // namespace tenure::hook
