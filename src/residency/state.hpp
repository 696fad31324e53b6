// What a set of models keeps, as plain values. One lock guards all of it.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "base/units.hpp"
#include "residency/demand.hpp"
#include "residency/estimate.hpp"
#include "residency/gauge.hpp"
#include "tenure/models.h"

namespace tenure::residency {

using Time = Clock::time_point;

// What the user says of one version of a model.
struct Recipe {
  tenure_loader load = nullptr;
  tenure_destructor unload = nullptr;
  tenure_model_check check = nullptr;
  void (*forget)(void*) = nullptr;
  void* context = nullptr;
  Amounts guess;
  Amounts peak_guess;
  Duration idle_timeout{};
  StackId site = StackId::kUnknown;
  bool pinned = false;
};

struct Counters {
  uint64_t hits = 0, waits = 0, loads = 0, evictions = 0;
  uint64_t failed_loads = 0, failed_unloads = 0, refusals = 0;
  Duration load_time{}, wait_time{};
};

struct Version;

struct Model {
  std::string name;
  Version* current = nullptr;  // null once the set is closed and it has gone
  std::vector<Estimate> last_estimates;
  Demand demand;
  Duration usual_lease{};
  Counters counters;
};

enum class Phase : uint8_t { kUnloaded, kLoading, kLoaded, kUnloading };

struct Version {
  Version(Model& of, const Recipe& given) : model(of), recipe(given) {
    for (size_t at = 0; at < kMostSpaces; ++at) estimates[at] = {recipe.guess[at], recipe.peak_guess[at]};
  }

  // Such as `&Estimate::size`, for each space.
  Amounts each(int64_t (Estimate::*figure)() const) const {
    Amounts amounts;
    for (size_t at = 0; at < kMostSpaces; ++at) amounts[at] = (estimates[at].*figure)();
    return amounts;
  }
  bool is_measured() const { return std::ranges::any_of(estimates, &Estimate::is_measured); }

  Model& model;
  std::list<Version>::iterator place;
  Phase phase = Phase::kUnloaded;
  bool is_draining = false;  // new leases queue, so that it becomes idle
  bool was_draining = false;
  bool must_go = false;     // it is unloaded as soon as it is idle
  bool is_retired = false;  // and never loaded again
  bool is_claimed = false;  // an earlier request needs it
  bool is_active = false;
  uint32_t leases = 0;
  void* object = nullptr;
  Time last_used;
  uint64_t loaded_at = 0;  // requests with an earlier ticket have waited for this load
  Duration load_cost{};
  Recipe recipe;
  Amounts charged;  // against the budget: the peak while it loads, and then its size
  Amounts grown;    // what the gauge saw of its load
  Amounts owed;     // what its unload must give back
  int64_t grown_file_pages = 0;
  std::array<Estimate, kMostSpaces> estimates;
};

// What a failed unload has left. It counts against the budget until it goes.
struct Remnant {
  enum class Cause : uint8_t { kAlive, kUnreturned, kForked };

  bool is_named() const { return named_at != Time(); }
  bool is_known(Time collected_since, Time named_since) const {
    return cause == Cause::kForked || (collected_at > collected_since && named_at > named_since);
  }

  Version* version = nullptr;
  Cause cause = Cause::kUnreturned;
  void* object = nullptr;
  bool is_watched = false;  // the version's `check` still has to be told the end
  int unloader_code = 0;
  Amounts bytes;
  Amounts resident;     // the part of those that the gauge saw
  Amounts unexplained;  // what the process had beside the models, this included. A fall shows that it has gone
  Time since, checked_at, collected_at, named_at;
  std::string holder;
};

class ModelSet;

// A lease from its asking to its release, or a call to unload.
struct Request {
  enum class State : uint8_t { kFree, kWaiting, kGranted, kFailed };
  struct Part {
    Model* model;
    Version* version;  // once granted
  };

  ModelSet* set = nullptr;
  State state = State::kFree;
  bool is_unload = false;
  bool has_unloaded = false;  // a later load is no longer its concern
  bool is_inherited = false;  // from the parent process
  StackId site = StackId::kUnknown;
  std::vector<Part> parts;
  std::thread::id thread;  // that waits for it; none if it is told by `notify`
  uint64_t ticket = 0;
  size_t place = 0;  // among the granted
  Time began, deadline;
  std::optional<Time> starved_since;  // only remnants have been in its way
  bool lacks_room = false;
  bool stands_aside = false;
  bool awaits_names = false;  // of their holders, for its refusal
  void (*notify)(void*) = nullptr;
  void* context = nullptr;
  std::optional<lifetime::Failure> failure;
};

// Work that calls the user's code or the system, and so is done outside the lock.
struct Job {
  enum class Kind : uint8_t { kLoad, kUnload, kRecheck, kMeasure, kForget };

  Amounts returned() const { return before - after + Amounts(hidden); }

  Kind kind = Kind::kMeasure;
  ModelSet* set = nullptr;
  Version* version = nullptr;
  Remnant* remnant = nullptr;
  Time began;

  // What it is told.
  Recipe recipe;
  void* object = nullptr;
  bool is_checked = true;
  uint32_t question = TENURE_CHECK_LOOK;
  bool was_alive = false;
  Amounts charged, owed;
  int64_t grown_file_pages = 0;
  Amounts counted;  // what the gauge has seen of this set's models and remnants

  // What others see of it meanwhile.
  Amounts lowest, highest;  // the first reading, and the highest
  Amounts others_change;
  bool is_stalled = false;
  bool overlapped = false;

  // What it finds.
  Amounts before, after;  // a recheck is told what it would read if the remnant were all still there
  int64_t hidden = 0;     // what an unload gave back on the host, and the readings do not show
  Amounts untrimmed;
  Mappings mappings_before, mappings_after;
  Duration took{};
  int code = 0;
  uint32_t life = TENURE_MODEL_GONE;
  bool has_passed = false;
  tenure_load load{sizeof load};  // its `error` also takes a holder's name
};

// What reports show of a set.
struct SetState {
  Amounts unreturned() const {
    Amounts sum;
    for (const Remnant& remnant : remnants) sum += remnant.bytes;
    return sum;
  }
  Amounts charged() const {
    Amounts sum = unreturned();
    for (const Version* version : active) sum += version->charged;
    return sum;
  }

  const std::string name;
  const Budget budget;
  const std::shared_ptr<Gauge> gauge;

  std::deque<Model> models;
  std::vector<Version*> active;  // all that are not simply unloaded
  std::list<Remnant> remnants;
  std::vector<Request*> waiting;  // oldest first
  std::vector<Request*> granted;
  std::vector<const Job*> running;
  bool is_closed = false;
  bool is_superseded = false;  // closed, and a later set has its name
  std::vector<record::Incident> refusals;
  std::vector<record::Incident> left_at_close;
};

}  // namespace tenure::residency
