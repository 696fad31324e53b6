// The policy: who gets a lease, and what is loaded and unloaded next. It has no thread, lock or clock of its own.
// include/tenure/models.h states the rules of each call.
#pragma once

#include <unordered_map>

#include "residency/state.hpp"

namespace tenure::residency {

class ModelSet : public SetState {
 public:
  // A request that only failed unloads keep from fitting waits this long for them to go.
  static constexpr Duration kRemnantPatience = std::chrono::seconds(3);

  ModelSet(std::string set_name, Budget set_budget, std::unique_ptr<Gauge> set_gauge)
      : SetState{std::move(set_name), std::move(set_budget), std::move(set_gauge)} {}

  void add(std::string_view model_name, const Recipe& recipe, bool replaces);
  Model& find(std::string_view model_name) {
    const auto found = by_name_.find(model_name);
    if (found == by_name_.end()) refuse_name(model_name);
    return *found->second;
  }
  void close(Time now);

  bool is_warm(const Request& request) const {
    return std::ranges::all_of(request.parts, [](const Request::Part& part) {
      return part.model->current->phase == Phase::kLoaded && !part.model->current->is_draining;
    });
  }
  // Grants it at once if it can. Otherwise it waits for `advance`.
  void submit(Request& request, Time now);
  // Of a granted or waiting request. True if `advance` may now have something to do.
  bool release(Request& request, Time now);

  // Decides what can be decided, and sets the next job if `may_start`. That stands even if it then throws.
  void advance(Time now, bool may_start, std::optional<Job>& job);
  void finish(const Job& job, Time now);
  // When time alone may next give `advance` something to do.
  Time next_due(Time now) const;

  // For a forked child, which lacks the other threads.
  void abandon(const Job& job, Time now);
  void inherit();

  // Requests that have stopped waiting. Their owner tells them, and empties this.
  std::vector<Request*> decided;

 private:
  struct Pass;

  [[noreturn]] void refuse_name(std::string_view model_name) const;
  void activate(Version& version);
  void retire(Version& version);
  void grant(Request& request, Time now);
  void fail(Request& request, tenure_status status, lifetime::Report report, Time now);
  bool can_grant(const Request& request) const;
  bool holds_a_lease(std::thread::id thread) const;

  void serve_queue(Pass& pass);
  void settle_unload(Request& request, Pass& pass);
  void make_room(Request& request, Pass& pass);
  Amounts lack_for(const Amounts& needed) const;
  std::optional<std::vector<Version*>> plan_room(const Amounts& needed, const Request& request,
                                                 const std::vector<Version*>& wanted, Time now) const;
  Amounts suspected_need(const Version& version) const;
  void wait_for_remnants(Request& request, Pass& pass);
  void begin_load(Version& version, const Amounts& reserved, Pass& pass);
  std::vector<Version*> choose_victims(Amounts lack, std::vector<Version*> candidates, bool partly) const;
  std::vector<Version*> idle_versions() const;
  std::vector<Version*> drainable_versions(const Request& request, Time now) const;
  void tidy(Pass& pass);
  void recheck_remnants(Pass& pass);
  void begin(Pass& pass, Job::Kind kind, Version* version, Remnant* remnant = nullptr);
  bool is_busy_with(const void* subject) const;
  Amounts counted() const;

  void finish_load(const Job& job, Time now);
  void finish_unload(const Job& job, Time now);
  void finish_recheck(const Job& job, Time now);
  static double error_of_guess(const Version& version);
  void note_level(const Amounts& used, Time now);

  std::unordered_map<std::string_view, Model*> by_name_;
  std::list<Version> versions_;
  LeaseClock clock_;
  uint64_t next_ticket_ = 0;
  size_t failures_ = 0;
  bool needs_tidying_ = false;
  bool are_remnants_wanted_gone_ = false;

  // The process has grown by this since the first load, beyond what is charged: engines' arenas, for one.
  Amounts drift_;
  std::optional<Amounts> baseline_;
  Time measured_at_;
  // How many times their guess the last new models took, at the peak of their load.
  double guess_error_ = 1;
  Time next_collection_;
};

}  // namespace tenure::residency
