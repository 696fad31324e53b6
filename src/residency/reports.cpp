#include "residency/reports.hpp"

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "lifetime/wording.hpp"
#include "record/model_rows.hpp"

namespace tenure::residency {
namespace {

using lifetime::Entry;
using lifetime::place_of;
using lifetime::Report;

constexpr const char* kType = record::kManagedModel;
constexpr size_t kMostModelsShown = 50;
constexpr size_t kMostLeasesShown = 8;  // lines, for one model
constexpr size_t kMostEntries = 10'000;

std::string quoted(const Model& model) { return strf("\"{}\"", printable(model.name)); }

std::string names_in(const Request& request) {
  std::string names;
  for (const Request::Part& part : request.parts) names += (names.empty() ? "" : " and ") + quoted(*part.model);
  return (request.parts.size() == 1 ? "model " : "models ") + names;
}

// "90.0 MiB", or "200.0 MiB and 4.0 GiB on cuda:0".
std::string sizes(const Budget& budget, const Amounts& amounts) {
  std::string text;
  for (size_t at = 0; at < budget.spaces.size(); ++at) {
    if (amounts[at] <= 0 || amounts[at] == kNoLimit) continue;
    text += (text.empty() ? "" : " and ") + format_size(unsigned_or_zero(amounts[at]));
    if (at) text += strf(" on {}", name_of(budget.spaces[at]));
  }
  return text.empty() ? format_size(0) : text;
}

size_t largest_space(const Amounts& amounts) {
  return static_cast<size_t>(std::ranges::max_element(amounts) - amounts.begin());
}

std::string cause_of(const Remnant& remnant) {
  if (remnant.cause == Remnant::Cause::kForked) return "the parent process was loading or unloading it at the fork";
  std::string text = remnant.unloader_code ? "its unloader failed, and " : "";
  text += remnant.cause == Remnant::Cause::kAlive ? "it is still alive" : "its memory has not come back";
  if (!remnant.holder.empty()) return text + ": " + printable(remnant.holder);
  return remnant.is_named() ? text + "; tenure cannot tell what has it" : text;
}

// Adds the models in memory, each with its leases, and the remnants. Of all models, unless `only` is given.
class Listing {
 public:
  Listing(const SetState& set, Report& report, Time now) : set_(set), report_(report), now_(now) {}

  void add(const Model* only = nullptr) {
    std::vector<const Version*> versions;
    std::ranges::copy_if(set_.active, std::back_inserter(versions), [&](const Version* version) {
      return version->phase != Phase::kUnloaded && (!only || &version->model == only);
    });
    std::ranges::stable_sort(versions, std::greater{}, [](const Version* version) { return version->leases > 0; });
    for (const Remnant& remnant : set_.remnants) {
      if (only && &remnant.version->model != only) continue;
      add_model(*remnant.version, remnant.bytes, TENURE_STATE_HELD,
                strf("unloaded {} ago, but {}", format_time(now_ - remnant.since), cause_of(remnant)));
    }
    for (const Version* version : versions) {
      const uint32_t parent = add_model(*version, version->charged, TENURE_STATE_OPEN, state_of(*version));
      if (version->leases && parent) add_leases(*version, parent);
    }
    if (models_ > kMostModelsShown)
      report_.text += strf("\n  ... and {} more", with_commas(models_ - kMostModelsShown));
  }

 private:
  std::string state_of(const Version& version) const {
    const auto job = std::ranges::find(set_.running, &version, &Job::version);
    const std::string time = job == set_.running.end() ? "" : " for " + format_time(now_ - (*job)->began);
    if (version.phase == Phase::kLoading) return "loading" + time;
    if (version.phase == Phase::kUnloading) return "unloading" + time;
    return strf("{}{}",
                version.is_retired      ? set_.is_closed ? "closed, " : "replaced, "
                : version.recipe.pinned ? "pinned, "
                                        : "",
                version.leases ? plural(version.leases, "lease") : "idle");
  }

  // Returns its place as a parent, or zero if there was no room.
  uint32_t add_model(const Version& version, const Amounts& bytes, uint32_t state, const std::string& words) {
    if (++models_ <= kMostModelsShown) {
      report_.text += strf("\n  {} ({}{}): {}", quoted(version.model), sizes(set_.budget, bytes),
                           version.is_measured() ? "" : " guessed", words);
    }
    if (report_.entries.size() + kMostSpaces + kMostLeasesShown > kMostEntries) return 0;
    const auto place = static_cast<uint32_t>(report_.entries.size() + 1);
    for (size_t at = 0; at < set_.budget.spaces.size(); ++at) {
      if (bytes[at] <= 0 && at != largest_space(bytes)) continue;
      report_.entries.push_back(
          {.role = TENURE_ROLE_MEMBER,
           .parent = 1,
           .state = state,
           .accuracy = version.is_measured() ? record::Accuracy::kSampled : record::Accuracy::kDeclared,
           .space = set_.budget.spaces[at],
           .site = version.recipe.site,
           .bytes = unsigned_or_zero(bytes[at]),
           .type = kType,
           .name = version.model.name,
           .scope = set_.name});
    }
    return place;
  }

  // By line, the oldest first.
  void add_leases(const Version& version, uint32_t parent) {
    std::vector<const Request*> leases;
    std::ranges::copy_if(set_.granted, std::back_inserter(leases), [&](const Request* lease) {
      return std::ranges::count(lease->parts, &version, &Request::Part::version) > 0;
    });
    std::ranges::sort(leases, {}, &Request::ticket);
    const bool is_shown = models_ <= kMostModelsShown;
    for (size_t lines = 0; !leases.empty() && lines < kMostLeasesShown; ++lines) {
      const Request& oldest = *leases.front();
      const size_t count =
          std::erase_if(leases, [site = oldest.site](const Request* lease) { return lease->site == site; });
      report_.entries.push_back({.role = TENURE_ROLE_LEASES,
                                 .parent = parent,
                                 .kind = TENURE_KIND_LEASE,
                                 .site = oldest.site,
                                 .count = count,
                                 .type = "lease",
                                 .name = version.model.name});
      if (!is_shown) continue;
      report_.text +=
          strf("\n    held by {} taken{}, {}{} ago{}", count == 1 ? "a lease" : plural(count, "lease"),
               place_of(oldest.site), count == 1 ? "" : "the oldest ",
               format_time(std::max(now_ - oldest.began, Duration{})), oldest.is_inherited ? ", before the fork" : "");
    }
    if (is_shown && !leases.empty()) report_.text += strf("\n    ... and {} more", plural(leases.size(), "lease"));
  }

  const SetState& set_;
  Report& report_;
  Time now_;
  size_t models_ = 0;
};

Amounts missing_in(const Request& request, int64_t (Estimate::*figure)() const) {
  Amounts sum;
  for (auto part = request.parts.begin(); part != request.parts.end(); ++part) {
    const bool is_repeat = std::ranges::find(request.parts, part->model, &Request::Part::model) != part;
    if (!is_repeat) sum += part->model->current->each(figure);
  }
  return sum;
}

Entry wanted_by(const SetState& set, const Request& request) {
  const Amounts bytes = missing_in(request, &Estimate::size);
  const size_t at = largest_space(bytes);
  return {
      .role = TENURE_ROLE_WANTED,
      .accuracy = request.parts.front().model->current->is_measured() ? record::Accuracy::kSampled
                                                                      : record::Accuracy::kDeclared,
      .space = set.budget.spaces[at],
      .site = request.site,
      .bytes = unsigned_or_zero(bytes[at]),
      .limit_bytes = set.budget.limit[at] == kNoLimit ? lifetime::kUnlimited : unsigned_or_zero(set.budget.limit[at]),
      .type = kType,
      .name = request.parts.front().model->name,
      .scope = set.name};
}

std::string usage(const SetState& set) {
  return strf("{} has {} in use, of a budget of {}", label(set), sizes(set.budget, set.charged()),
              sizes(set.budget, set.budget.limit));
}

}  // namespace

std::string label(const SetState& set) {
  return set.name.empty() ? "Models" : strf("Models \"{}\"", printable(set.name));
}

Report describe(const SetState& set, Time now) {
  Report report{usage(set)};
  if (!set.waiting.empty()) report.text += strf(", and {} waiting", plural(set.waiting.size(), "request"));
  const Amounts charged = set.charged();
  for (size_t at = 0; at < set.budget.spaces.size(); ++at) {
    report.entries.push_back({.role = at ? TENURE_ROLE_OTHER_SPACE : TENURE_ROLE_SUBJECT,
                              .kind = TENURE_KIND_SCOPE,
                              .state = set.is_closed ? TENURE_STATE_HELD : TENURE_STATE_OPEN,
                              .space = set.budget.spaces[at],
                              .bytes = unsigned_or_zero(charged[at]),
                              .limit_bytes = set.budget.limit[at] == kNoLimit ? lifetime::kUnlimited
                                                                              : unsigned_or_zero(set.budget.limit[at]),
                              .type = "Models",
                              .name = set.name});
  }
  Listing(set, report, now).add();
  return report;
}

Report describe_refusal(const SetState& set, const Request& request, Time now) {
  const Amounts size = missing_in(request, &Estimate::size);
  const bool is_measured =
      std::ranges::all_of(request.parts, [](const Request::Part& part) { return part.model->current->is_measured(); });
  std::string wanted = strf("{} ({}{}", names_in(request), sizes(set.budget, size), is_measured ? "" : " guessed");
  const Amounts peak = missing_in(request, &Estimate::peak);
  if (sizes(set.budget, peak) != sizes(set.budget, size)) wanted += strf("; {} while loading", sizes(set.budget, peak));
  Report report{{}, {wanted_by(set, request)}};
  if ((missing_in(request, &Estimate::least) - set.budget.limit).any()) {
    report.text = strf("{}) can never fit: the whole budget of {} is {}", wanted, label(set),
                       sizes(set.budget, set.budget.limit));
    return report;
  }
  const std::string waited =
      now > request.began + std::chrono::milliseconds(10) ? " after " + format_time(now - request.began) : "";
  report.text = strf("no room for {}){}: {}", wanted, waited, usage(set));
  Listing(set, report, now).add();
  return report;
}

std::pair<tenure_status, Report> describe_timeout(const SetState& set, const Request& request, Time now) {
  const auto is_in = [&](Phase phase) {
    return std::ranges::any_of(request.parts,
                               [&](const Request::Part& part) { return part.model->current->phase == phase; });
  };
  const bool is_behind_work = std::ranges::any_of(set.running, [](const Job* job) {
    return !job->is_stalled && (job->kind == Job::Kind::kLoad || job->kind == Job::Kind::kUnload);
  });
  if (request.lacks_room && (!is_behind_work || request.stands_aside))
    return {TENURE_OVER_BUDGET, describe_refusal(set, request, now)};
  const char* cause = is_in(Phase::kLoading)     ? "its loader is still running"
                      : is_in(Phase::kUnloading) ? "its unloader is still running"
                      : is_in(Phase::kUnloaded)  ? "it is waiting for its turn to load"
                                                 : "it is draining, to be unloaded";
  Report report{strf("no lease on {} after {}: {}. {}", names_in(request),
                     format_time(request.deadline - request.began), cause, usage(set)),
                {wanted_by(set, request)}};
  Listing(set, report, now).add();
  return {TENURE_TIMED_OUT, std::move(report)};
}

Report describe_failed_unload(const SetState& set, const Request& request, Time now) {
  const Model& model = *request.parts.front().model;
  Report report{strf("model {} is not unloaded after {}, and still counts against the budget:", quoted(model),
                     format_time(request.deadline - request.began)),
                {wanted_by(set, request)}};
  report.entries.front().role = TENURE_ROLE_SUBJECT;
  Listing(set, report, now).add(&model);
  return report;
}

Report describe_failed_load(const Version& version, const Job& job) {
  const std::string place = place_of(version.recipe.site);
  return {
      strf("the loader of model {}{} failed: {}", quoted(version.model), place.empty() ? "" : ", added" + place + ",",
           *job.load.error ? printable(job.load.error) : strf("it returned {}", job.code)),
      {{.site = version.recipe.site, .type = kType, .name = version.model.name}}};
}

record::Incident incident_of_refusal(const Report& report, StackId site) {
  constexpr size_t kMostParties = 40;
  const Entry& wanted = report.entries.front();
  record::Incident incident{record::kOutOfMemory,
                            kType,
                            wanted.name,
                            name_of(wanted.space),
                            report.text.substr(0, report.text.find('\n')) + ".",
                            1,
                            wanted.bytes,
                            wanted.accuracy,
                            site};
  for (const Entry& entry : std::span(report.entries).first(std::min(report.entries.size(), kMostParties)).subspan(1)) {
    if (entry.role == TENURE_ROLE_LEASES) {
      incident.parties.push_back({"held by", "lease", "", 0, entry.site, entry.parent - 1});
    } else {
      incident.parties.push_back({entry.state == TENURE_STATE_HELD ? "not returned by" : "in use by", kType, entry.name,
                                  entry.bytes, entry.site});
    }
  }
  return incident;
}

std::vector<record::Incident> incidents_of_remnants(const SetState& set) {
  std::vector<record::Incident> incidents;
  for (const Remnant& remnant : set.remnants) {
    if (!remnant.is_named() || incidents.size() == kMostModelsShown) continue;
    const Version& version = *remnant.version;
    const size_t at = largest_space(remnant.bytes);
    incidents.push_back({record::kHeldAfterClose, kType, version.model.name, name_of(set.budget.spaces[at]),
                         strf("It was unloaded, but {}.", cause_of(remnant)), 1, unsigned_or_zero(remnant.bytes[at]),
                         version.is_measured() ? record::Accuracy::kSampled : record::Accuracy::kDeclared,
                         version.recipe.site});
  }
  return incidents;
}

}  // namespace tenure::residency
