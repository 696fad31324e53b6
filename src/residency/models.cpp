#include "residency/models.hpp"

#include "base/guest_thread.hpp"
#include "base/text.hpp"
#include "lifetime/immortal.hpp"
#include "residency/manager.hpp"
#include "residency/recording.hpp"
#include "residency/reports.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;
using lifetime::fail;
using Lock = Manager::Lock;
using State = Request::State;

// Closed sets stay for their figures.
constexpr size_t kMostClosedSets = 16;
constexpr Duration kLongestClose = 60s;

// The numbers have the form of a handle, with kinds that no handle has, so a mix-up is refused.
constexpr unsigned kIndexBits = 26;
constexpr uint64_t kSetKind = uint64_t{62} << kIndexBits;
constexpr uint64_t kLeaseKind = uint64_t{63} << kIndexBits;
constexpr uint64_t kIndexMask = (uint64_t{1} << kIndexBits) - 1;

struct Slot {
  Request request;
  uint64_t id = 0;
  Slot* next_free = nullptr;
};

// A quarter of the cost of the exact clock, which it trails by a few milliseconds.
Time rough_now() { return Time(time_on(CLOCK_MONOTONIC_COARSE)); }

class Registry final : public record::Source, public Manager {
 public:
  ModelSet* find(SetId set) {
    const auto id = static_cast<uint64_t>(set);
    if (const auto found = sets.find(id); found != sets.end()) return found->second.get();
    if ((id & UINT32_MAX) != kSetKind || id >> 32 == 0 || id >> 32 > sets_made)
      fail(TENURE_INVALID_HANDLE, "that is not a set of models");
    return nullptr;
  }

  ModelSet& known(SetId id) {
    ModelSet* set = find(id);
    if (!set) fail(TENURE_CLOSED, "Models is closed");
    return *set;
  }

  ModelSet& open(SetId id) {
    ModelSet& set = known(id);
    if (set.is_closed) fail(TENURE_CLOSED, label(set) + " is closed");
    return set;
  }

  // Null if it has ended.
  Slot* find(LeaseId lease) {
    const auto id = static_cast<uint64_t>(lease);
    const bool has_slot = (id & UINT32_MAX & ~kIndexMask) == kLeaseKind && (id & kIndexMask) < slots_.size();
    Slot* slot = has_slot ? slots_[id & kIndexMask].get() : nullptr;
    if (!slot || id > slot->id) fail(TENURE_INVALID_HANDLE, "that is not a lease on a model");
    return id == slot->id && slot->request.state != State::kFree ? slot : nullptr;
  }

  // It stays among the free until it is submitted.
  Request& prepare(ModelSet& set, std::span<const char* const> names) {
    if (!free_) {
      if (slots_.size() > kIndexMask) fail(TENURE_OUT_OF_MEMORY, "there are too many leases on models");
      free_ = slots_.emplace_back(std::make_unique<Slot>()).get();
      free_->id = uint64_t{1} << 32 | kLeaseKind | (slots_.size() - 1);
    }
    Request& request = free_->request;
    request.parts.clear();
    for (const char* name : names) request.parts.push_back({&set.find(name ? name : ""), nullptr});
    request.is_unload = request.has_unloaded = request.is_inherited = false;
    request.awaits_names = request.lacks_room = request.stands_aside = false;
    request.starved_since.reset();
    request.notify = nullptr;
    return request;
  }

  Slot& submit(ModelSet& set, Time now) {
    set.submit(free_->request, now);
    return *std::exchange(free_, free_->next_free);
  }

  void end(Slot& slot) {
    Request& request = slot.request;
    // Otherwise its set may be gone.
    const bool is_listed = request.state == State::kWaiting || (request.state == State::kGranted && !request.is_unload);
    const bool has_work = is_listed && request.set->release(request, rough_now());
    notify(request);
    if (request.state == State::kWaiting) changed.notify_all();
    request.state = State::kFree;
    request.failure.reset();
    // A slot retires rather than wraps.
    if (slot.id >> 32 < UINT32_MAX) {
      slot.id += uint64_t{1} << 32;
      slot.next_free = std::exchange(free_, &slot);
    }
    if (has_work) advance();
  }

  // Null if it is still waiting. A failure ends it.
  Slot* await(Lock& lock, LeaseId lease, Duration patience) {
    const Uncancellable uncancellable;
    const Time until = Clock::now() + patience;
    for (;;) {
      Slot* slot = find(lease);
      if (!slot) fail(TENURE_CLOSED, "the lease has ended");
      if (slot->request.state == State::kGranted) return slot;
      if (slot->request.state == State::kFailed) {
        lifetime::Failure failure = std::move(*slot->request.failure);
        end(*slot);
        throw std::move(failure);
      }
      if (Clock::now() >= until) return nullptr;
      changed.wait_until(lock, until);
    }
  }

  void drop_oldest_closed_sets() {
    const auto is_done = [](const auto& entry) { return entry.second->is_closed && entry.second->active.empty(); };
    while (std::cmp_greater(std::ranges::count_if(sets, is_done), kMostClosedSets))
      sets.erase(std::ranges::find_if(sets, is_done));
  }

  void contribute(record::Snapshot& snapshot) override {
    const Lock lock(mutex);
    for (const auto& [id, set] : sets) residency::contribute(*set, Clock::now(), snapshot);
  }
  void before_fork() override { mutex.lock(); }
  void after_fork(bool in_child) override {
    if (in_child) after_fork_in_child();
    mutex.unlock();
  }

  uint64_t sets_made = 0;

 private:
  std::vector<std::unique_ptr<Slot>> slots_;
  Slot* free_ = nullptr;
};

Registry& registry() { return lifetime::immortal<Registry>(); }

void refuse_inside_job(std::string_view action, std::string_view name) {
  if (!Manager::is_inside_job()) return;
  fail(TENURE_WOULD_CYCLE,
       strf("a loader or unloader cannot {} model \"{}\": loads run one at a time, so it might wait for itself. Lease "
            "both models together instead",
            action, printable(name)));
}

void give_objects(const Request& request, void** objects) {
  for (const Request::Part& part : request.parts) *objects++ = part.version->object;
}

}  // namespace

SetId create(std::string_view name, Budget budget, std::unique_ptr<Gauge> gauge) {
  if (name.size() > lifetime::kMaxNameLength)
    fail(TENURE_INVALID_ARGUMENT, strf("a name has at most {} bytes", lifetime::kMaxNameLength));
  Registry& all = registry();
  const Lock lock(all.mutex);
  all.drop_oldest_closed_sets();
  const uint64_t id = (all.sets_made + 1) << 32 | kSetKind;
  all.sets.emplace(id, std::make_unique<ModelSet>(std::string(name), std::move(budget), std::move(gauge)));
  for (const auto& [other, set] : all.sets)
    set->is_superseded |= set->is_closed && set->active.empty() && set->name == name;
  ++all.sets_made;
  return static_cast<SetId>(id);
}

Budget budget_of(SetId set) {
  const Lock lock(registry().mutex);
  return registry().open(set).budget;
}

void add(SetId set, std::string_view name, const Recipe& recipe, bool replaces) {
  const Lock lock(registry().mutex);
  registry().open(set).add(name, recipe, replaces);
  if (replaces) registry().advance();
}

void pin(SetId set, std::string_view name, bool pinned) {
  const Lock lock(registry().mutex);
  registry().open(set).find(name).current->recipe.pinned = pinned;
  registry().advance();
}

bool request(SetId id, std::span<const char* const> names, const Asking& asking, LeaseId& lease, void** objects) {
  if (names.empty() || names.size() > kMostInOneLease)
    fail(TENURE_INVALID_ARGUMENT, strf("a lease is on 1 to {} models, not {}", kMostInOneLease, names.size()));
  refuse_inside_job("lease", names.front() ? names.front() : "");
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  ModelSet& set = all.open(id);
  Request& request = all.prepare(set, names);
  request.site = asking.site;
  request.thread = asking.notify ? std::thread::id() : std::this_thread::get_id();
  const bool is_warm = set.is_warm(request);
  if (!is_warm) all.start_threads();
  if (!is_warm && asking.notify) all.make_room_to_notify();
  lease = static_cast<LeaseId>(all.submit(set, is_warm ? rough_now() : Clock::now()).id);
  if (request.state == State::kGranted) {
    give_objects(request, objects);
    return true;
  }
  request.deadline = request.began + asking.timeout;
  all.owe_notification(request, asking.notify, asking.context);
  all.advance();
  return false;
}

bool await(LeaseId lease, Duration patience, void** objects) {
  Lock lock(registry().mutex);
  const Slot* slot = registry().await(lock, lease, Manager::is_inside_job() ? 0ns : patience);
  if (slot) give_objects(slot->request, objects);
  return slot;
}

bool release(LeaseId lease) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  Slot* slot = all.find(lease);
  if (slot) all.end(*slot);
  return slot;
}

void unload(SetId id, std::string_view name, Duration timeout) {
  refuse_inside_job("unload", name);
  const std::string text(name);
  Registry& all = registry();
  Lock lock(all.mutex);
  ModelSet& set = all.open(id);
  all.start_threads();
  Request& request = all.prepare(set, std::array{text.c_str()});
  request.is_unload = true;
  request.site = StackId::kUnknown;
  const auto lease = static_cast<LeaseId>(all.submit(set, Clock::now()).id);
  request.deadline = request.began + timeout;
  all.advance();
  Slot* done = nullptr;
  while (!done) done = all.await(lock, lease, 1h);
  all.end(*done);
}

lifetime::Report why(SetId set) {
  const Lock lock(registry().mutex);
  return describe(registry().known(set), Clock::now());
}

tenure_model_stats stats(SetId id, std::optional<std::string_view> name, Space space) {
  const Lock lock(registry().mutex);
  ModelSet& set = registry().known(id);
  return stats_of(set, name ? &set.find(*name) : nullptr, space);
}

tenure_status close(SetId id) {
  const Uncancellable uncancellable;
  Registry& all = registry();
  Lock lock(all.mutex);
  ModelSet* set = all.find(id);
  if (!set || set->is_closed) return TENURE_ALREADY_CLOSED;
  set->close(Clock::now());
  all.advance();
  const auto is_released = [&] { return !all.find(id) || all.find(id)->active.empty(); };
  // An unloader may well sleep, as when it waits for a device, and the caller counts on its end.
  const auto is_out_of_reach = [&](const Version* version) {
    const auto is_stuck = [&](const Job* job) { return job->version == version && job->is_stalled; };
    return version->leases > 0 || (version->phase == Phase::kLoading && std::ranges::any_of(set->running, is_stuck));
  };
  if (!Manager::is_inside_job())
    all.changed.wait_for(lock, kLongestClose,
                         [&] { return is_released() || std::ranges::all_of(set->active, is_out_of_reach); });
  return is_released() ? TENURE_RELEASED : TENURE_HELD;
}

record::Source& snapshot_source() { return registry(); }

}  // namespace tenure::residency
