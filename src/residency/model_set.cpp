// The books of a set of models. policy.cpp has its decisions.
#include "residency/model_set.hpp"

#include "base/text.hpp"
#include "residency/reports.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;
using State = Request::State;

constexpr size_t kMostModels = 65'536;
constexpr size_t kMostRefusals = 32;

void note_refusal(std::vector<record::Incident>& refusals, record::Incident incident) {
  const auto known = std::ranges::find(refusals, incident.stack, &record::Incident::stack);
  if (known != refusals.end()) {
    incident.count += known->count;
    *known = std::move(incident);
  } else if (refusals.size() < kMostRefusals) {
    refusals.push_back(std::move(incident));
  }
}

}  // namespace

void ModelSet::add(std::string_view model_name, const Recipe& recipe, bool replaces) {
  if (model_name.empty() || model_name.size() > lifetime::kMaxNameLength)
    lifetime::fail(TENURE_INVALID_ARGUMENT, strf("a model's name has 1 to {} bytes", lifetime::kMaxNameLength));
  if (!replaces && by_name_.contains(model_name)) {
    lifetime::fail(TENURE_INVALID_ARGUMENT, strf("{} has a model named \"{}\" already; replace it to change it",
                                                 label(*this), printable(model_name)));
  }
  if (!replaces && models.size() == kMostModels)
    lifetime::fail(TENURE_INVALID_ARGUMENT, strf("a set has at most {} models", with_commas(kMostModels)));
  // So that nothing later needs memory to list a version.
  if (active.capacity() <= versions_.size()) active.reserve(2 * versions_.size() + 1);
  Model& model = replaces ? find(model_name) : models.emplace_back(std::string(model_name));
  try {
    by_name_.emplace(model.name, &model);
    Version& version = versions_.emplace_back(model, recipe);
    version.place = std::prev(versions_.end());
    if (replaces) {
      version.recipe.pinned |= model.current->recipe.pinned;
      retire(*model.current);
    }
    model.current = &version;
  } catch (const std::bad_alloc&) {
    if (replaces) throw;
    by_name_.erase(model_name);
    models.pop_back();
    throw;
  }
  clock_.set_model_count(models.size());
}

void ModelSet::refuse_name(std::string_view model_name) const {
  lifetime::fail(TENURE_INVALID_ARGUMENT, strf("{} has no model named \"{}\"", label(*this), printable(model_name)));
}

void ModelSet::activate(Version& version) {
  if (!std::exchange(version.is_active, true)) active.push_back(&version);
}

void ModelSet::retire(Version& version) {
  version.is_retired = version.must_go = version.is_draining = true;
  activate(version);
}

void ModelSet::close(Time now) {
  left_at_close = incidents_of_remnants(*this);
  while (!waiting.empty()) fail(*waiting.back(), TENURE_CLOSED, {label(*this) + " was closed during the wait"}, now);
  is_closed = true;
  for (const Model& model : models) retire(*model.current);
}

void ModelSet::submit(Request& request, Time now) {
  request.set = this;
  request.began = now;
  request.ticket = next_ticket_++;
  const size_t requests = granted.size() + waiting.size() + 1;
  if (granted.capacity() < requests) granted.reserve(2 * requests);
  if (!request.is_unload && can_grant(request)) {
    grant(request, now);
  } else {
    if (decided.capacity() < requests) decided.reserve(2 * requests);
    waiting.push_back(&request);
    request.state = State::kWaiting;
  }
  if (request.is_unload) return;
  for (const auto& [model, version] : request.parts) {
    model->demand.note(clock_);
    ++(version ? model->counters.hits : model->counters.waits);
  }
  if (clock_.weight < LeaseClock::kHeaviest) return;
  for (Model& model : models) model.demand.weight /= clock_.weight;
  clock_.total /= std::exchange(clock_.weight, 1);
}

// A thread that has a lease may be the one that the drain is waiting for.
bool ModelSet::can_grant(const Request& request) const {
  return std::ranges::all_of(request.parts, [&](const Request::Part& part) {
    const Version& version = *part.model->current;
    if (version.phase != Phase::kLoaded) return false;
    if (!version.is_draining) return true;
    if (version.must_go && !version.leases) return false;
    return request.ticket < version.loaded_at || holds_a_lease(request.thread);
  });
}

bool ModelSet::holds_a_lease(std::thread::id thread) const {
  return thread != std::thread::id() && std::ranges::count(granted, thread, &Request::thread) > 0;
}

void ModelSet::grant(Request& request, Time now) {
  if (request.state == State::kWaiting) {
    std::erase(waiting, &request);
    decided.push_back(&request);
  }
  request.state = State::kGranted;
  if (request.is_unload) return;
  for (auto& [model, version] : request.parts) {
    version = model->current;
    ++version->leases;
    model->counters.wait_time += now - request.began;
  }
  request.began = now;
  request.place = granted.size();
  granted.push_back(&request);
}

void ModelSet::fail(Request& request, tenure_status status, lifetime::Report report, Time now) {
  if (status == TENURE_OVER_BUDGET) note_refusal(refusals, incident_of_refusal(report, request.site));
  request.failure.emplace(status, std::move(report));
  request.state = State::kFailed;
  ++failures_;
  std::erase(waiting, &request);
  decided.push_back(&request);
  if (request.is_unload) return;
  for (const Request::Part& part : request.parts) {
    part.model->counters.wait_time += now - request.began;
    part.model->counters.refusals += status == TENURE_OVER_BUDGET || status == TENURE_TIMED_OUT;
  }
}

bool ModelSet::release(Request& request, Time now) {
  if (request.state == State::kWaiting) return std::erase(waiting, &request);
  if (request.state != State::kGranted || request.is_unload) return false;
  granted.back()->place = request.place;
  granted[request.place] = granted.back();
  granted.pop_back();
  bool has_work = needs_tidying_ || !waiting.empty();
  for (const auto& [model, version] : request.parts) {
    --version->leases;
    version->last_used = now;
    model->usual_lease += (now - request.began - model->usual_lease) / 4;
    has_work |= version->must_go;
  }
  return has_work;
}

Amounts ModelSet::counted() const {
  Amounts sum;
  for (const Version* version : active) sum += version->grown;
  for (const Remnant& remnant : remnants) sum += remnant.resident;
  return sum;
}

void ModelSet::finish(const Job& job, Time now) {
  if (job.kind == Job::Kind::kLoad) finish_load(job, now);
  if (job.kind == Job::Kind::kUnload) finish_unload(job, now);
  if (job.kind == Job::Kind::kRecheck) finish_recheck(job, now);
  if (job.kind == Job::Kind::kForget) {
    if (Model& model = job.version->model; model.current == job.version) {
      model.last_estimates.assign(job.version->estimates.begin(),
                                  job.version->estimates.begin() + std::ssize(budget.spaces));
      model.current = nullptr;
    }
    std::erase(active, job.version);
    versions_.erase(job.version->place);
  } else if (job.kind != Job::Kind::kRecheck && !job.overlapped) {
    note_level(job.after, now);
  }
  if (job.kind == Job::Kind::kMeasure) measured_at_ = now;
}

void ModelSet::note_level(const Amounts& used, Time now) {
  if (!baseline_) return;
  baseline_ = smaller(*baseline_, used - counted());
  drift_ = larger(used - charged() - *baseline_, {});
  measured_at_ = now;
}

void ModelSet::finish_load(const Job& job, Time now) {
  Version& version = *job.version;
  Model& model = version.model;
  if (!baseline_) baseline_ = job.before;
  if (job.code) {
    const lifetime::Report report = describe_failed_load(version, job);
    const auto needs_it = [&](const Request* request) {
      return !request->is_unload && !version.is_retired &&
             std::ranges::count(request->parts, &model, &Request::Part::model);
    };
    for (auto next = waiting.begin(); (next = std::ranges::find_if(waiting, needs_it)) != waiting.end();)
      fail(**next, TENURE_LOAD_FAILED, report, now);
    version.phase = Phase::kUnloaded;
    version.charged = {};
    ++model.counters.failed_loads;
    return;
  }

  const bool was_measured = version.is_measured();
  for (size_t at = 0; at < budget.spaces.size(); ++at) {
    Growth growth{.resident = job.after[at] - job.before[at] - job.others_change[at],
                  .peak = job.highest[at] - job.before[at],
                  .overlapped = job.overlapped};
    if (at == 0) {
      // The kernel's own mark misses no peak, but shows only one that is the process's highest yet.
      const Mappings &before = job.mappings_before, &after = job.mappings_after;
      if (after.high_water > before.high_water) growth.peak = std::max(growth.peak, after.high_water - job.before[at]);
      growth.mapped = after.all - before.all;
      growth.mapped_files = after.files - before.files;
      version.grown_file_pages = std::max<int64_t>(after.file_pages - before.file_pages, 0);
      growth.managed = static_cast<int64_t>(std::min<uint64_t>(job.load.managed_bytes, kLargestSize));
    }
    Estimate& estimate = version.estimates[at];
    version.grown[at] = std::max<int64_t>(growth.resident, 0);
    version.owed[at] = estimate.note_load(growth);
    // Larger than the budget, it is unloaded unused. That shows how much of it was the engine's own setting up.
    version.must_go |= estimate.least() > budget.limit[at];
    version.charged[at] = std::max(std::min(estimate.size(), budget.limit[at]), estimate.least());
  }
  if (!was_measured && version.is_measured()) {
    const double error = error_of_guess(version);
    guess_error_ = std::max(error, (guess_error_ + error) / 2);
  }
  version.phase = Phase::kLoaded;
  version.object = job.load.object;
  version.last_used = now;
  version.loaded_at = next_ticket_;
  version.is_draining = version.must_go;
  version.load_cost =
      model.counters.loads > 1 && version.load_cost > 0ns ? (version.load_cost + job.took) / 2 : job.took;
  ++model.counters.loads;
  model.counters.load_time += job.took;
}

double ModelSet::error_of_guess(const Version& version) {
  const Amounts peak = version.each(&Estimate::peak);
  const auto largest = static_cast<size_t>(std::ranges::max_element(peak) - peak.begin());
  const int64_t guess = version.recipe.guess[largest];
  return guess ? static_cast<double>(peak[largest]) / static_cast<double>(guess) : 1;
}

void ModelSet::finish_unload(const Job& job, Time now) {
  Version& version = *job.version;
  const Amounts returned = larger(job.returned(), {});
  if (job.has_passed) {
    for (size_t at = 0; at < budget.spaces.size() && !job.overlapped; ++at)
      version.estimates[at].note_unload(returned[at]);
  } else {
    const bool is_alive = job.life == TENURE_MODEL_ALIVE;
    const Amounts resident = larger((is_alive ? version.grown : version.owed) - returned, {});
    remnants.push_back({.version = &version,
                        .cause = is_alive ? Remnant::Cause::kAlive : Remnant::Cause::kUnreturned,
                        .object = version.object,
                        .is_watched = version.recipe.check != nullptr,
                        .unloader_code = job.code,
                        .bytes = is_alive || job.code ? version.charged : resident,
                        .resident = resident,
                        .unexplained = job.after - (job.counted - version.grown),
                        .since = now,
                        .checked_at = now});
  }
  version.phase = Phase::kUnloaded;
  version.object = nullptr;
  version.charged = version.grown = version.owed = {};
  version.must_go = version.is_draining = version.is_retired;
}

void ModelSet::finish_recheck(const Job& job, Time now) {
  // Collections pause the program, so they get a fifth of the time at most.
  if (job.question != TENURE_CHECK_LOOK) next_collection_ = now + std::max<Duration>(250ms, 4 * job.took);
  if (job.has_passed) return void(remnants.remove_if([&](const Remnant& one) { return &one == job.remnant; }));
  Remnant& remnant = *job.remnant;
  if (job.question == TENURE_CHECK_NAME) {
    remnant.holder = job.load.error;
    // Not before, since a thread whose lease has just ended may have had the model in a variable for a moment more.
    job.version->model.counters.failed_unloads += !remnant.is_named();
    remnant.named_at = now;
  }
  if (job.question != TENURE_CHECK_LOOK) remnant.collected_at = now;
  remnant.checked_at = now;
  if (remnant.cause == Remnant::Cause::kAlive && job.life == TENURE_MODEL_GONE)
    remnant.cause = Remnant::Cause::kUnreturned;
}

// The thread that was at work is not in the child, so nothing there will free what it had.
void ModelSet::abandon(const Job& job, Time now) {
  if (job.kind == Job::Kind::kRecheck) job.remnant->is_watched = false;
  if (job.kind == Job::Kind::kForget) job.version->recipe.forget = nullptr;
  if (job.kind != Job::Kind::kLoad && job.kind != Job::Kind::kUnload) return;
  Version& version = *job.version;
  const Amounts left = job.kind == Job::Kind::kUnload ? version.grown : larger(job.highest - job.lowest, {});
  version.phase = Phase::kUnloaded;
  version.object = nullptr;
  version.charged = version.grown = version.owed = {};
  if (!(left - Amounts(kMiB)).any()) return;
  remnants.push_back({.version = &version,
                      .cause = Remnant::Cause::kForked,
                      .bytes = left,
                      .resident = left,
                      .since = now,
                      .checked_at = now,
                      .named_at = now});
}

void ModelSet::inherit() {
  running.clear();
  decided.clear();
  refusals.clear();
  left_at_close.clear();
  for (Request* request : waiting) {
    request->failure.emplace(TENURE_FORKED, lifetime::Report{"the parent process was waiting for this lease"});
    request->state = State::kFailed;
    request->notify = nullptr;
  }
  waiting.clear();
  for (Request* request : granted) request->is_inherited = true;
  for (Model& model : models) model.counters = {};
  // A child has none of its parent's file pages until it touches them.
  baseline_.reset();
  drift_ = {};
}

}  // namespace tenure::residency
