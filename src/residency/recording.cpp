#include "residency/recording.hpp"

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "lifetime/wording.hpp"
#include "record/model_rows.hpp"
#include "residency/reports.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;

// A recording keeps each series for good.
constexpr size_t kMostRecorded = 200;
constexpr Duration kSuspiciouslyLong = 60s;

void add_events(const ModelSet& set, const std::string& name, const Counters& counters, record::Snapshot& snapshot) {
  using enum record::ModelEvent;
  const auto add = [&](record::ModelEvent event, uint64_t count, Duration time = {}) {
    if (count) snapshot.rows.push_back(record::model_event_row(set.name, name, event, count, time));
  };
  add(kHit, counters.hits);
  add(kWait, counters.waits, counters.wait_time);
  add(kLoad, counters.loads, counters.load_time);
  add(kEviction, counters.evictions);
  add(kFailedLoad, counters.failed_loads);
  add(kFailedUnload, counters.failed_unloads);
  add(kRefusal, counters.refusals);
}

// What keeps an old version, or a closed set, in memory.
void add_overdue_leases(const ModelSet& set, Time now, record::Snapshot& snapshot) {
  constexpr size_t kMostParties = 8;
  for (const Version* version : set.active) {
    if (!version->leases) continue;
    record::Incident incident{.kind = record::kHeldAfterClose,
                              .type = record::kManagedModel,
                              .name = version->model.name,
                              .bytes = unsigned_or_zero(version->charged[0]),
                              .accuracy = record::Accuracy::kSampled,
                              .stack = version->recipe.site};
    for (const Request* lease : set.granted) {
      const bool is_overdue = set.is_closed || now - lease->began > kSuspiciouslyLong;
      if (is_overdue && incident.parties.size() < kMostParties &&
          std::ranges::count(lease->parts, version, &Request::Part::version))
        incident.parties.push_back({.role = "held by", .type = "lease", .stack = lease->site});
    }
    if (incident.parties.empty()) continue;
    if (version->is_retired) {
      snapshot.incidents.push_back(std::move(incident));
    } else {
      snapshot.notices.push_back(strf("A lease on the model \"{}\", taken{}, has lasted for over a minute.",
                                      version->model.name, lifetime::place_of(incident.parties.front().stack)));
    }
  }
}

}  // namespace

tenure_model_stats stats_of(const ModelSet& set, const Model* model, Space space) {
  const size_t at = set.budget.index_of(space);
  tenure_model_stats stats{sizeof stats};
  stats.budget_bytes = set.budget.limit[at] == kNoLimit ? lifetime::kUnlimited : unsigned_or_zero(set.budget.limit[at]);
  for (const Version* version : set.active) {
    if (model && &version->model != model) continue;
    stats.loaded += version->phase == Phase::kLoaded || version->phase == Phase::kUnloading;
    stats.live_bytes += unsigned_or_zero(version->charged[at]);
  }
  for (const Remnant& remnant : set.remnants) {
    if (!model || &remnant.version->model == model) stats.unreturned_bytes += unsigned_or_zero(remnant.bytes[at]);
  }
  stats.live_bytes += stats.unreturned_bytes;
  const auto add = [&](const Model& one) {
    const Counters& counters = one.counters;
    const Estimate& estimate = one.current ? one.current->estimates[at] : one.last_estimates[at];
    stats.size_bytes += unsigned_or_zero(estimate.size());
    stats.peak_bytes = std::max(stats.peak_bytes, unsigned_or_zero(estimate.peak()));
    stats.hits += counters.hits;
    stats.waits += counters.waits;
    stats.loads += counters.loads;
    stats.evictions += counters.evictions;
    stats.failures += counters.failed_loads + counters.failed_unloads + counters.refusals;
    stats.load_nanoseconds += unsigned_or_zero(counters.load_time.count());
    stats.wait_nanoseconds += unsigned_or_zero(counters.wait_time.count());
  };
  model ? add(*model) : void(std::ranges::for_each(set.models, add));
  return stats;
}

void contribute(const ModelSet& set, Time now, record::Snapshot& snapshot) {
  const auto add_memory = [&](const Model* model) {
    for (const Space space : set.budget.spaces) {
      const tenure_model_stats stats = stats_of(set, model, space);
      const uint64_t limit = model || stats.budget_bytes == lifetime::kUnlimited ? 0 : stats.budget_bytes;
      snapshot.rows.push_back(record::model_memory_row(
          set.name, model ? model->name : "", name_of(space),
          {stats.loaded, stats.live_bytes, stats.unreturned_bytes, stats.size_bytes, stats.peak_bytes, limit}));
    }
  };
  // One that is closed and empty gives way to its successor of the same name.
  if (!set.is_superseded) add_memory(nullptr);
  size_t recorded = 0;
  for (const Model& model : set.models) {
    const bool has_own_series = ++recorded <= kMostRecorded;
    if (has_own_series && !set.is_superseded) add_memory(&model);
    add_events(set, has_own_series ? model.name : "(other)", model.counters, snapshot);
  }
  for (const auto& incidents : {set.refusals, set.is_closed ? set.left_at_close : incidents_of_remnants(set)})
    snapshot.incidents.insert(snapshot.incidents.end(), incidents.begin(), incidents.end());
  add_overdue_leases(set, now, snapshot);
  for (const Job* job : set.running) {
    if (!job->version || now - job->began < kSuspiciouslyLong) continue;
    snapshot.notices.push_back(strf("The {} of the model \"{}\", added{}, has run for over a minute.",
                                    job->kind == Job::Kind::kLoad ? "loader" : "unloader", job->version->model.name,
                                    lifetime::place_of(job->version->recipe.site)));
  }
}

}  // namespace tenure::residency
