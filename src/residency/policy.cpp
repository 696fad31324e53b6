// The decisions of a set of models.
//
// Requests are served oldest first. The first that needs a load chooses victims: idle models, and if those are too few,
// leased ones, which then drain: later requests for them queue, so a busy model cannot starve a rare one. A request
// that could not get room even so, as behind a lease that was never returned, stands aside and holds up nobody.
#include <unordered_set>

#include "residency/model_set.hpp"
#include "residency/reports.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;
using Kind = Job::Kind;

// Below this, the time of a load is mostly chance.
constexpr Duration kLeastCost = 5ms;
constexpr double kLeastGuessError = 1.25;
constexpr Duration kShortestOverdue = 1s;
constexpr Duration kFreshReading = 50ms;
constexpr Duration kLongestUnload = 60s;
// A variable that outlives its block mostly lets go before this, and a walk of the heap pauses the program.
constexpr Duration kNamingDelay = 1s;
constexpr Duration kLongestNaming = 2s;
// Leases are timed by a clock that ticks this seldom.
constexpr Duration kClockSlack = 10ms;

bool is_in_flight(const Version& version) {
  return version.phase == Phase::kLoading || version.phase == Phase::kUnloading ||
         (version.phase == Phase::kLoaded && version.must_go);
}

// The share of `lack` that so many bytes make up, in the space where that is largest.
double help_with(const Amounts& lack, const Amounts& bytes) {
  double share = 0;
  for (size_t at = 0; at < kMostSpaces; ++at) {
    if (lack[at] > 0)
      share = std::max(share, static_cast<double>(std::min(bytes[at], lack[at])) / static_cast<double>(lack[at]));
  }
  return share;
}

Time idle_deadline(const Version& version) { return version.last_used + version.recipe.idle_timeout + kClockSlack; }

bool may_expire(const Version& version) {
  return version.phase == Phase::kLoaded && version.recipe.idle_timeout > 0ns && !version.recipe.pinned;
}

Duration recheck_interval(const Remnant& remnant, bool is_wanted) {
  return is_wanted ? 50ms : std::clamp<Duration>((remnant.checked_at - remnant.since) / 4, 100ms, 10s);
}

}  // namespace

struct ModelSet::Pass {
  Time now;
  bool may_start;
  std::optional<Job>& job;
  bool is_planning = true;  // no earlier request has the next load
  bool wants_remnants_gone = false;
  // A request that is about to fail wants each remnant named, and looked at anew since it began.
  std::optional<Time> collected_since;
  Time named_since;
};

void ModelSet::advance(Time now, bool may_start, std::optional<Job>& job) {
  Pass pass{now, may_start, job};
  std::erase_if(active, [](Version* version) {
    version->is_active = version->phase != Phase::kUnloaded || version->is_retired;
    return !version->is_active;
  });
  for (Version* version : active) {
    if (version->phase == Phase::kLoaded && version->must_go && !version->leases) begin(pass, Kind::kUnload, version);
  }
  // A request that gives up leaves its victims to the next.
  for (size_t failed = SIZE_MAX; failed != failures_;) {
    failed = failures_;
    serve_queue(pass);
  }
  recheck_remnants(pass);
  tidy(pass);
}

void ModelSet::serve_queue(Pass& pass) {
  pass.is_planning = true;
  for (Version* version : active) {
    version->was_draining = std::exchange(version->is_draining, version->must_go);
    version->is_claimed = false;
  }
  for (size_t at = 0; at < waiting.size();) {
    Request& request = *waiting[at];
    if (request.is_unload) {
      settle_unload(request, pass);
    } else if (can_grant(request)) {
      grant(request, pass.now);
    } else if (pass.is_planning) {
      make_room(request, pass);
    }
    if (request.state == Request::State::kWaiting && !request.is_unload &&
        pass.now >= request.deadline + (request.awaits_names ? kLongestNaming : 0ns)) {
      auto [status, report] = describe_timeout(*this, request, pass.now);
      fail(request, status, std::move(report), pass.now);
    }
    at += request.state == Request::State::kWaiting;
  }
}

// It takes in the model's older versions too. The timeout is for leases and holders, not for the work itself.
void ModelSet::settle_unload(Request& request, Pass& pass) {
  const Model* model = request.parts.front().model;
  bool is_held = false;
  bool is_at_work = false;
  for (Version* version : active) {
    const bool is_reloaded =
        version->phase == Phase::kLoaded && version->loaded_at > request.ticket && request.has_unloaded;
    if (&version->model != model || version->phase == Phase::kUnloaded || is_reloaded) continue;
    if (version->phase == Phase::kLoading && request.has_unloaded) continue;
    version->is_draining = true;
    const bool is_idle = version->phase == Phase::kLoaded && !version->leases;
    if (is_idle) version->must_go = true;
    if (is_idle) begin(pass, Kind::kUnload, version);
    (is_idle || version->phase == Phase::kUnloading ? is_at_work : is_held) = true;
  }
  request.has_unloaded |= !is_held && !is_at_work;
  for (const Remnant& remnant : remnants) {
    if (&remnant.version->model != model) continue;
    pass.wants_remnants_gone = is_held = true;
    const bool is_known = remnant.is_known(request.began, request.began);
    is_at_work |= !is_known;
    if (!is_known && pass.now >= request.deadline)
      pass.collected_since = pass.named_since = std::max(pass.named_since, request.began);
  }
  if (!is_held && !is_at_work) return grant(request, pass.now);
  if (pass.now >= request.deadline + (is_at_work ? kLongestUnload : 0ns))
    fail(request, TENURE_STILL_HELD, describe_failed_unload(*this, request, pass.now), pass.now);
}

void ModelSet::make_room(Request& request, Pass& pass) {
  std::vector<Version*> wanted;
  Amounts loaded, least, sizes, headroom;
  Version* next = nullptr;
  bool must_wait = false;
  for (const Request::Part& part : request.parts) {
    Version& version = *part.model->current;
    if (std::ranges::count(wanted, &version)) continue;
    wanted.push_back(&version);
    must_wait |= is_in_flight(version);
    if (version.phase != Phase::kUnloaded) {
      loaded += version.charged;
      continue;
    }
    if (!next) next = &version;
    least += version.each(&Estimate::least);
    sizes += version.each(&Estimate::size);
    headroom = larger(headroom, version.each(&Estimate::peak) - version.each(&Estimate::size));
  }
  const auto claim = [&] {
    pass.is_planning = false;
    for (Version* version : wanted) version->is_claimed = true;
  };
  const auto is_stuck = [&](const Job* job) { return job->is_stalled && std::ranges::count(wanted, job->version); };
  if (must_wait && std::ranges::none_of(running, is_stuck)) claim();
  request.lacks_room = request.stands_aside = !must_wait && next;
  if (must_wait || !next) return;

  Amounts attainable = budget.limit - loaded;
  for (const Version* version : active) {
    if (version->recipe.pinned && !version->must_go && version->phase == Phase::kLoaded &&
        !std::ranges::count(wanted, version))
      attainable -= version->charged;
  }
  if ((least - attainable).any())
    return fail(request, TENURE_OVER_BUDGET, describe_refusal(*this, request, pass.now), pass.now);
  attainable -= unreturned();
  if ((least - attainable).any()) return wait_for_remnants(request, pass);
  request.starved_since.reset();
  request.awaits_names = false;

  // A peak that could never fit is given all the room that there is. One that is only suspected fails nobody.
  const Amounts known = smaller(sizes + headroom, attainable);
  const Amounts suspected = smaller(larger(known, suspected_need(*next)), attainable);
  const bool has_time = pass.now + 2 * kShortestOverdue < request.deadline;
  const Amounts& needed = has_time && plan_room(suspected, request, wanted, pass.now) ? suspected : known;
  const std::optional<std::vector<Version*>> victims = plan_room(needed, request, wanted, pass.now);
  if (!victims) return;
  request.stands_aside = false;
  request.lacks_room = std::ranges::any_of(*victims, &Version::leases);
  claim();
  for (Version* victim : *victims) {
    victim->is_draining = true;
    if (!victim->leases) begin(pass, Kind::kUnload, victim);
  }
  if (!lack_for(needed).any()) begin_load(*next, smaller(next->each(&Estimate::peak), attainable), pass);
}

// Only in the spaces that are needed: a model for the host does not wait for room on a device.
Amounts ModelSet::lack_for(const Amounts& needed) const {
  return combine(charged() + needed - budget.limit, needed, [](int64_t over, int64_t need) { return need ? over : 0; });
}

// The models that must go beside those that are going, or nothing if that room cannot be had.
std::optional<std::vector<Version*>> ModelSet::plan_room(const Amounts& needed, const Request& request,
                                                         const std::vector<Version*>& wanted, Time now) const {
  Amounts lack = lack_for(needed);
  for (const Version* version : active) {
    const auto is_stalled = [&](const Job* job) { return job->version == version && job->is_stalled; };
    const bool is_going = version->phase == Phase::kUnloading ||
                          (version->must_go && version->phase == Phase::kLoaded && !version->leases);
    if (is_going && std::ranges::none_of(running, is_stalled)) lack -= version->charged;
  }
  std::vector<Version*> candidates = drainable_versions(request, now);
  std::erase_if(candidates, [&](const Version* version) { return std::ranges::count(wanted, version); });
  std::vector<Version*> victims = choose_victims(lack, candidates, false);
  return lack.any() && victims.empty() ? std::nullopt : std::optional(std::move(victims));
}

// A model that was never measured is taken to be like those that were. Peaks vary, and the process has grown by more
// than its models.
Amounts ModelSet::suspected_need(const Version& version) const {
  Amounts need = version.each(&Estimate::peak);
  const bool is_measured = version.is_measured();
  if (!is_measured && !version.recipe.guess.any()) {
    for (const Model& model : models) {
      if (model.current->is_measured()) need = larger(need, model.current->each(&Estimate::peak));
    }
  }
  for (size_t at = 0; at < budget.spaces.size(); ++at) {
    const double corrected = static_cast<double>(version.recipe.guess[at]) * guess_error_;
    if (!is_measured && guess_error_ > kLeastGuessError)
      need[at] = std::max(need[at], static_cast<int64_t>(std::min<double>(corrected, kLargestSize)));
    need[at] += (need[at] - version.estimates[at].size()) / 8;
    need[at] += std::clamp<int64_t>(drift_[at] - budget.limit[at] / 32, 0, budget.limit[at] / 4);
  }
  return need;
}

void ModelSet::wait_for_remnants(Request& request, Pass& pass) {
  if (!request.starved_since) request.starved_since = pass.now;
  const Time last_moment = std::min(*request.starved_since + kRemnantPatience, request.deadline);
  pass.wants_remnants_gone = true;
  // One that hardly waits makes do with a recent collection, or a stream of them would cause nothing else.
  const Time since = last_moment - kRemnantPatience;
  if (pass.now + kNamingDelay >= last_moment)
    pass.collected_since = std::max(pass.collected_since.value_or(since), since);
  request.awaits_names = !std::ranges::all_of(remnants, [&](const Remnant& one) { return one.is_known(since, {}); });
  if (pass.now >= last_moment && !request.awaits_names)
    fail(request, TENURE_OVER_BUDGET, describe_refusal(*this, request, pass.now), pass.now);
}

// Where the suspected need cannot be met, it still costs idle models their place.
void ModelSet::begin_load(Version& version, const Amounts& reserved, Pass& pass) {
  if (!pass.may_start || pass.job) return;
  const std::vector<Version*> idle = idle_versions();
  if (!idle.empty() && pass.now - measured_at_ > kFreshReading) return begin(pass, Kind::kMeasure, nullptr);
  const std::vector<Version*> victims = choose_victims(lack_for(suspected_need(version)), idle, true);
  if (!victims.empty()) return begin(pass, Kind::kUnload, victims.front());
  activate(version);
  version.charged = reserved;
  begin(pass, Kind::kLoad, &version);
}

std::vector<Version*> ModelSet::idle_versions() const {
  std::vector<Version*> idle;
  std::ranges::copy_if(active, std::back_inserter(idle), [](const Version* version) {
    return version->phase == Phase::kLoaded && !version->leases && !version->recipe.pinned && !version->is_claimed;
  });
  return idle;
}

// Draining is in vain behind a lease that has lasted far longer than is usual, or that the waiting thread has itself.
std::vector<Version*> ModelSet::drainable_versions(const Request& request, Time now) const {
  std::unordered_set<const Version*> stuck;
  for (const Request* lease : granted) {
    const bool is_own = request.thread != std::thread::id() && lease->thread == request.thread;
    for (const auto& [model, version] : lease->parts) {
      if (is_own || now - lease->began > std::max(kShortestOverdue, 6 * model->usual_lease)) stuck.insert(version);
    }
  }
  std::vector<Version*> found;
  std::ranges::copy_if(active, std::back_inserter(found), [&](const Version* version) {
    const bool is_evictable = version->must_go ? version->leases > 0 : !version->recipe.pinned;
    return version->phase == Phase::kLoaded && is_evictable && !stuck.contains(version);
  });
  return found;
}

// Idle ones first; and of those, the one whose loss will cost least in reloading, for the room that it makes. None if
// all together are too few, unless `partly`.
std::vector<Version*> ModelSet::choose_victims(Amounts lack, std::vector<Version*> candidates, bool partly) const {
  std::vector<Version*> victims;
  const auto order = [&](const Version* version) {
    const double help = help_with(lack, version->charged);
    const double cost = to_seconds(version->load_cost + kLeastCost) * version->model.demand.chance(clock_);
    // A drain that has begun goes on, or the requests that it holds up would make another model the victim.
    return std::tuple(help <= 0, version->leases > 0, !version->was_draining, help > 0 ? cost / help : 0);
  };
  while (lack.any()) {
    const auto best = std::ranges::min_element(candidates, {}, order);
    if (best == candidates.end() || std::get<0>(order(*best))) return partly ? victims : std::vector<Version*>();
    lack -= (*best)->charged;
    victims.push_back(*best);
    candidates.erase(best);
  }
  // A large one that came late may have made the small ones before it needless.
  std::erase_if(victims, [&](const Version* victim) {
    const bool is_needless = !(lack + victim->charged).any();
    if (is_needless) lack += victim->charged;
    return is_needless;
  });
  return victims;
}

void ModelSet::recheck_remnants(Pass& pass) {
  are_remnants_wanted_gone_ = pass.wants_remnants_gone;
  for (Remnant& remnant : remnants) {
    if (!pass.may_start || pass.job) return;
    if (is_busy_with(&remnant) || (remnant.cause == Remnant::Cause::kForked && !is_closed)) continue;
    const bool is_urgent = pass.collected_since && !remnant.is_known(*pass.collected_since, pass.named_since);
    const bool names = remnant.named_at <= pass.named_since && (is_urgent || pass.now - remnant.since >= kNamingDelay);
    const bool is_due = pass.now - remnant.checked_at >= recheck_interval(remnant, pass.wants_remnants_gone);
    if (!is_closed && !is_urgent && !names && !is_due) continue;
    begin(pass, Kind::kRecheck, remnant.version, &remnant);
    if (is_urgent || (pass.wants_remnants_gone && pass.now >= next_collection_))
      pass.job->question = TENURE_CHECK_COLLECT;
    if (names) pass.job->question = TENURE_CHECK_NAME;
    if (is_closed) pass.job->question = TENURE_CHECK_END;
  }
}

void ModelSet::tidy(Pass& pass) {
  const Amounts excess = charged() - budget.limit;
  needs_tidying_ = excess.any();
  if (!pass.may_start || pass.job) return;
  for (Version* victim : choose_victims(excess, idle_versions(), true)) begin(pass, Kind::kUnload, victim);
  for (Version* version : active) {
    if (may_expire(*version) && !version->leases && !version->is_claimed && pass.now >= idle_deadline(*version))
      begin(pass, Kind::kUnload, version);
    if (version->is_retired && version->phase == Phase::kUnloaded && !is_busy_with(version) &&
        !std::ranges::count(remnants, version, &Remnant::version)) {
      begin(pass, Kind::kForget, version);
    }
  }
}

void ModelSet::begin(Pass& pass, Kind kind, Version* version, Remnant* remnant) {
  if (!pass.may_start || pass.job) return;
  Job& job = pass.job.emplace(Job{kind, this, version, remnant, pass.now});
  job.counted = counted();
  if (!version) return;
  job.recipe = version->recipe;
  job.object = remnant ? remnant->object : version->object;
  job.is_checked = !is_closed;
  job.owed = remnant ? remnant->resident : version->owed;
  if (remnant) {
    if (!remnant->is_watched) job.recipe.check = nullptr;
    job.was_alive = remnant->cause == Remnant::Cause::kAlive;
    job.before = remnant->unexplained + job.counted - remnant->resident;
  }
  if (kind == Kind::kLoad) version->phase = Phase::kLoading;
  if (kind != Kind::kUnload) return;
  job.charged = version->charged;
  job.grown_file_pages = version->grown_file_pages;
  version->phase = Phase::kUnloading;
  version->model.counters.evictions += !version->must_go;
}

bool ModelSet::is_busy_with(const void* subject) const {
  return std::ranges::any_of(running,
                             [&](const Job* job) { return job->version == subject || job->remnant == subject; });
}

Time ModelSet::next_due(Time now) const {
  // Leases become overdue, and patience runs out.
  Time due = waiting.empty() ? Time::max() : now + 50ms;
  for (const Request* request : waiting) due = std::min(due, request->deadline > now ? request->deadline : due);
  for (const Remnant& remnant : remnants) {
    if (remnant.cause != Remnant::Cause::kForked)
      due = std::min(due, remnant.checked_at + recheck_interval(remnant, are_remnants_wanted_gone_));
  }
  for (const Version* version : active) {
    if (may_expire(*version))
      due = std::min(due, version->leases ? now + version->recipe.idle_timeout : idle_deadline(*version));
  }
  return due;
}

}  // namespace tenure::residency
