#include "hook/guard.hpp"

#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "base/modules.hpp"
#include "hook/attempt.hpp"
#include "hook/frees.hpp"
#include "hook/locked_source.hpp"
#include "hook/quarantine.hpp"
#include "hook/recent_releases.hpp"
#include "hook/symbols.hpp"
#include "record/environment.hpp"

namespace tenure::hook {
namespace {

// An engine's old name for a release may call the new one, and a callback that frees may still use the object.
class Destroying {
 public:
  explicit Destroying(const void* object) : object_(object), outer_(std::exchange(innermost, this)) {}
  Destroying(const Destroying&) = delete;
  ~Destroying() { innermost = outer_; }

  static bool is_innermost(const void* object) { return innermost && innermost->object_ == object; }
  static bool on_this_thread(const void* object) {
    for (const Destroying* one = innermost; one; one = one->outer_) {
      if (one->object_ == object) return true;
    }
    return false;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local const Destroying* innermost = nullptr;

  const void* const object_;
  const Destroying* const outer_;
};

// Another library's function would misread the blocks.
Quarantine::SizeOf size_of_blocks() {
  void* size_of = find_next("malloc_usable_size");
  const bool fits = module_name_at(size_of) == module_name_at(find_next("free"));
  return fits ? reinterpret_cast<Quarantine::SizeOf>(size_of) : nullptr;
}

class Guard final : public LockedSource {
 public:
  struct Use {
    const void* object = nullptr;  // to end it with, unless none began
    bool refused = false;
  };

  bool has_released(const void* object) {
    const std::lock_guard lock(mutex_);
    return release_of(object) != nullptr;
  }

  // False if it cannot follow this object, which the caller must then destroy.
  bool release(void* object, const Release& release, const Destroy& destroy) {
    std::unique_lock lock(mutex_);
    if (const Release* known = release_of(object)) {
      const Release earlier = *known;
      lock.unlock();
      report_misuse(record::kDoubleRelease, "The guard ignored it.", earlier, "first released");
      return true;
    }
    State* state = state_for(object);
    if (!state || state->phase != Phase::kLive) return false;
    state->phase = Phase::kPutOff;
    state->release = release;
    state->destroy = destroy;
    if (state->uses == 0 && state->children == 0) {
      settle(object, lock);
    } else {
      lock.unlock();
      report_misuse(record::kReleaseInUse, "The guard put it off until the use had ended.",
                    {release.type, release.made_at});
    }
    return true;
  }

  Use begin_use(const void* object, bool as_parent) {
    std::unique_lock lock(mutex_);
    if (const State* part = find(object); part && part->whole) object = part->whole;
    if (Destroying::on_this_thread(object)) return {};
    State* state = find(object);
    const bool lives_for_children = state && state->children > 0 && !as_parent;
    if (const Release* known = lives_for_children ? nullptr : release_of(object)) {
      const Release earlier = *known;
      lock.unlock();
      report_misuse(record::kReleaseInUse, "This call came after the release, and the guard failed it.", earlier);
      return {.refused = true};
    }
    if (!state) state = state_for(object);
    if (!state || state->phase == Phase::kBeingDestroyed) return {};
    ++state->uses;
    return {object};
  }

  void end_use(const void* object) {
    std::unique_lock lock(mutex_);
    --find(object)->uses;
    settle(object, lock);
  }

  void set_parent(const void* object, const void* parent) {
    const std::lock_guard lock(mutex_);
    State* used = find(parent);
    State* state = used && used->uses > 0 ? state_for(object) : nullptr;
    if (!state || state->phase != Phase::kLive || state->parent) return;
    state->parent = parent;
    ++used->children;
  }

  void set_part(const void* object, void* part) {
    const std::lock_guard lock(mutex_);
    State* whole = state_for(object);
    State* state = whole ? state_for(part) : nullptr;
    if (!state) return;
    whole->part = part;
    state->whole = object;
  }

  // Its block has got past the guard, and is in use again before the engine's release has even returned.
  void forget(const void* object) {
    const std::lock_guard lock(mutex_);
    if (const State* state = find(object); state && state->phase == Phase::kBeingDestroyed) states_.erase(object);
  }

 private:
  enum class Phase : uint8_t { kLive, kPutOff, kBeingDestroyed };

  // Only an object that is in use, related to another or on its way out has one.
  struct State {
    Phase phase = Phase::kLive;
    unsigned uses = 0;
    unsigned children = 0;
    const void* parent = nullptr;
    const void* whole = nullptr;
    void* part = nullptr;
    Release release;
    Destroy destroy;
  };

  State* find(const void* object) {
    const auto entry = states_.find(object);
    return entry == states_.end() ? nullptr : &entry->second;
  }

  State* state_for(const void* object) {
    State* state = nullptr;
    attempt([&] { state = &states_[object]; });
    return state;
  }

  // Null unless the address surely stands for a released object.
  const Release* release_of(const void* object) {
    const State* state = find(object);
    if (!state || state->phase == Phase::kLive) return quarantine_.find(object);
    return state->phase == Phase::kPutOff || kept_latest_block_ ? &state->release : nullptr;
  }

  // Once nothing uses the object, carries out a release that was put off, and then its parent's.
  void settle(const void* object, std::unique_lock<std::timed_mutex>& lock) {
    for (State* state = find(object); state->uses == 0 && state->children == 0;) {
      if (state->phase == Phase::kLive) {
        if (!state->parent && !state->whole && !state->part) states_.erase(object);
        return;
      }
      const void* parent = state->parent;
      state->phase = Phase::kBeingDestroyed;
      destroy_and_quarantine(const_cast<void*>(object), *state, lock);
      if (!parent) return;
      state = find(object = parent);
      --state->children;
    }
  }

  // An address whose block was not kept is forgotten: any maker may get it next, and not all are hooked.
  void destroy_and_quarantine(void* object, const State state, std::unique_lock<std::timed_mutex>& lock) {
    lock.unlock();
    bool kept_object = false;
    bool kept_part = false;
    {
      const Destroying destroying(object);
      BlockKeeper object_keeper(object);
      BlockKeeper part_keeper(state.part);
      state.destroy();
      kept_object = object_keeper.has_kept();
      kept_part = part_keeper.has_kept();
    }
    lock.lock();
    kept_latest_block_ = kept_object;
    if (const State* left = find(object); left && left->phase == Phase::kBeingDestroyed) states_.erase(object);
    if (State* part = find(state.part); part && part->whole == object) {
      part->whole = nullptr;
      if (part->phase == Phase::kLive && part->uses == 0 && part->children == 0) states_.erase(state.part);
    }
    if (kept_part) quarantine_.add(state.part, state.release);
    if (kept_object) quarantine_.add(object, state.release);
  }

  std::unordered_map<const void*, State> states_;
  Quarantine quarantine_{size_of_blocks()};
  // Whether the engine's `free` passes the agent's. If not, an address may be reused while its object is destroyed.
  bool kept_latest_block_ = true;
};

constinit std::atomic<Guard*> known_guard = nullptr;

// Null without --guard, and while there is no memory to make it. Only a recorder takes its lock at a fork.
Guard* guard() noexcept {
  if (!known_guard && guarding() && recorder()) attempt([] { known_guard = &source<Guard>(); });
  return known_guard;
}

}  // namespace

bool guarding() noexcept {
  // Not a static with a guard variable, which a forked child could inherit locked.
  enum class Asked : uint8_t { kUnread, kNo, kYes };
  static constinit std::atomic<Asked> asked = Asked::kUnread;
  if (asked.load(std::memory_order_relaxed) == Asked::kUnread) {
    const char* value = std::getenv(record::kGuardVariable);
    asked = value && std::string_view(value) == "1" ? Asked::kYes : Asked::kNo;
  }
  return asked.load(std::memory_order_relaxed) == Asked::kYes;
}

void release_once(const record::Type& type, void* object, const Destroy& destroy) {
  if (!object || Destroying::is_innermost(object)) return destroy();
  Guard* const active = guard();
  Release release{&type};
  observe([&] {
    if (const std::optional<StackId> made_at = ledger().remove(object)) {
      recent_releases::add(type, object, release.made_at = *made_at);
    } else if (!active || !active->has_released(object)) {
      recent_releases::check(type, object);
    }
    if (active) release.released_at = place_of_call();
  });
  if (active && active->release(object, release, destroy)) return;
  const Destroying destroying(object);
  destroy();
}

void forget_release(const void* address) noexcept {
  recent_releases::remove(address);
  if (Guard* active = known_guard) active->forget(address);
}

void guard_parent(const void* object, const void* parent) noexcept {
  if (Guard* active = guard()) active->set_parent(object, parent);
}

void guard_part(const void* object, void* part) noexcept {
  if (Guard* active = part && part != object ? guard() : nullptr) active->set_part(object, part);
}

Uses::Uses(Uses&& other) noexcept
    : first_(other.first_),
      first_count_(std::exchange(other.first_count_, 0)),
      rest_(std::move(other.rest_)),
      refused_(other.refused_) {}

void Uses::begin(const void* object, bool as_parent) noexcept {
  Guard* const active = guard();
  if (!active) return;
  const Guard::Use use = active->begin_use(object, as_parent);
  refused_ |= use.refused;
  if (!use.object) return;
  if (first_count_ < first_.size()) {
    first_[first_count_++] = use.object;
  } else if (!attempt([&] { rest_.push_back(use.object); })) {
    active->end_use(use.object);
  }
}

void Uses::end() noexcept {
  for (; !rest_.empty(); rest_.pop_back()) known_guard.load()->end_use(rest_.back());
  while (first_count_ > 0) known_guard.load()->end_use(first_[--first_count_]);
}

}  // namespace tenure::hook
