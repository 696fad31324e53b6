// The policy on made-up models and a made-up clock, for tests and the benchmark.
#pragma once

#include <atomic>
#include <cmath>
#include <random>

#include "residency/jobs.hpp"
#include "residency/model_set.hpp"

namespace tenure::residency {

inline constexpr int64_t kM = 1 << 20;

class FakeGauge final : public Gauge {
 public:
  explicit FakeGauge(const std::atomic<int64_t>& used) : used_(used) {}
  Amounts read() noexcept override { return Amounts(used_ + mapped.file_pages); }
  Mappings mappings() noexcept override { return mapped; }

  Mappings mapped;

 private:
  const std::atomic<int64_t>& used_;
};

// One version of a model. It keeps its own books, which the set's are checked against.
struct FakeModel {
  Recipe recipe(int64_t guess) {
    return {.load = load, .unload = unload, .check = check, .forget = forget, .context = this, .guess = Amounts(guess)};
  }

  std::atomic<int64_t>& used;
  int64_t size = 0;
  Duration cost = std::chrono::milliseconds(100);
  std::atomic<bool> fails = false;
  std::atomic<bool> is_kept = false;  // something else refers to the next copy that is unloaded
  std::atomic<int> copies = 0, lingering = 0, users = 0, loads = 0, faults = 0, forgotten = 0;

  void let_go() {
    is_kept = false;
    used -= size * lingering.exchange(0);
  }

 private:
  static FakeModel& of(void* context) { return *static_cast<FakeModel*>(context); }
  static int load(void* context, tenure_load* result) {
    FakeModel& model = of(context);
    model.faults += model.copies > 0 || model.forgotten > 0;
    if (model.fails) return 1;
    ++model.copies;
    ++model.loads;
    model.used += model.size;
    result->object = &model;
    return 0;
  }
  static int unload(void*, void* context) {
    FakeModel& model = of(context);
    model.faults += model.users > 0 || model.copies != 1;
    --model.copies;
    model.is_kept ? void(++model.lingering) : void(model.used -= model.size);
    return 0;
  }
  static uint32_t check(void*, void* context, uint32_t, char*, size_t) {
    return of(context).lingering ? TENURE_MODEL_ALIVE : TENURE_MODEL_GONE;
  }
  static void forget(void* context) { of(context).faults += of(context).copies > 0 || of(context).forgotten++ > 0; }
};

class Simulation {
 public:
  explicit Simulation(int64_t budget) : set("", {.limit = Amounts(budget)}, std::make_unique<FakeGauge>(used)) {}

  FakeModel& add(const std::string& name, int64_t size, int64_t guess, bool replaces = false) {
    FakeModel& model = fakes.emplace_back(used, size);
    set.add(name, model.recipe(guess), replaces);
    return model;
  }

  Request& ask(const std::vector<std::string>& names, Duration timeout = std::chrono::hours(1),
               bool is_unload = false) {
    Request& request = requests.emplace_back();
    for (const std::string& name : names) request.parts.push_back({&set.find(name), nullptr});
    request.is_unload = is_unload;
    set.submit(request, now);
    request.deadline = now + timeout;
    advance();
    return request;
  }

  void end(Request& request) {
    set.release(request, now);
    requests.remove_if([&](const Request& one) { return &one == &request; });
    advance();
  }

  void advance() {
    std::optional<Job> next;
    set.advance(now, !job, next);
    set.decided.clear();
    if (next) set.running = {&job.emplace(*next)};
  }

  // Does the running job, which takes the model's time if it is a load.
  void work() {
    run(*job, *set.gauge);
    job->highest = job->untrimmed;
    job->took = job->kind == Job::Kind::kLoad ? static_cast<FakeModel*>(job->recipe.context)->cost
                                              : std::chrono::microseconds(1);
    if (job->kind == Job::Kind::kLoad) load_time += job->took;
    now += job->took;
    set.finish(*job, now);
    set.running.clear();
    job.reset();
    advance();
  }

  void settle() {
    while (job) work();
  }

  void wait(Duration time) {
    now += time;
    advance();
    settle();
  }

  // One request from start to end. False if it was not granted.
  bool use(const std::string& name) {
    Request& request = ask({name});
    settle();
    const bool is_granted = request.state == Request::State::kGranted;
    end(request);
    return is_granted;
  }

  std::atomic<int64_t> used = 100 * kM;
  std::deque<FakeModel> fakes;
  ModelSet set;
  std::list<Request> requests;
  std::optional<Job> job;
  Time now{std::chrono::hours(1)};
  Duration load_time{};
};

struct Workload {
  const char* name;
  size_t models = 12;
  double skew = 1;     // of Zipf's law
  double repeats = 0;  // the share of requests that are for one of the last three models again
  size_t drift = 0;    // after so many requests, other models are the popular ones
  bool varies = true;  // sizes by 8 times, and the time that a byte takes to load by 4
};

inline constexpr Workload kWorkloads[] = {{"skewed, equal models", 12, 1, 0, 0, false},
                                          {"skewed"},
                                          {"mildly skewed, 60 models", 60, 0.7},
                                          {"steeply skewed", 24, 1.5},
                                          {"skewed, in runs", 24, 1, 0.6},
                                          {"skewed, and shifting", 24, 1, 0, 1000}};

// The time spent loading on one trace, with a budget of a third of the models: by the policy, and by plain LRU.
inline std::pair<Duration, Duration> replay(const Workload& workload, uint32_t seed, size_t length) {
  std::mt19937 random(seed);
  const auto uniform = [&] { return std::uniform_real_distribution<>()(random); };
  std::vector<int64_t> sizes(workload.models, 100 * kM);
  std::vector<double> weights;
  std::vector<size_t> by_rank;
  int64_t budget = 0;
  for (int64_t& size : sizes) {
    if (workload.varies) size = static_cast<int64_t>(40 * std::pow(8, uniform())) * kM;
    budget += size / 3 + 1;
    weights.push_back(std::pow(static_cast<double>(weights.size() + 1), -workload.skew));
    by_rank.push_back(by_rank.size());
  }
  Simulation simulation(budget);
  for (size_t at = 0; at < sizes.size(); ++at) {
    const double milliseconds = static_cast<double>(sizes[at]) / kM * (workload.varies ? std::pow(4, uniform()) : 2);
    simulation.add(std::to_string(at), sizes[at], sizes[at]).cost =
        std::chrono::milliseconds(static_cast<int64_t>(milliseconds));
  }

  std::discrete_distribution<size_t> rank(weights.begin(), weights.end());
  std::vector<size_t> trace;
  std::vector<size_t> cache;  // the most recent last
  int64_t cached = 0;
  Duration peer{};
  while (trace.size() < length) {
    if (workload.drift && trace.size() % workload.drift == 0) std::ranges::shuffle(by_rank, random);
    const bool repeats = trace.size() >= 3 && uniform() < workload.repeats;
    const size_t model =
        trace.emplace_back(repeats ? size_t{trace[trace.size() - 1 - random() % 3]} : by_rank[rank(random)]);
    if (!simulation.use(std::to_string(model))) return {Duration::max(), peer};
    if (!std::erase(cache, model)) {
      for (cached += sizes[model]; cached > budget; cache.erase(cache.begin())) cached -= sizes[cache.front()];
      peer += simulation.fakes[model].cost;
    }
    cache.push_back(model);
  }
  return {simulation.load_time, peer};
}

}  // namespace tenure::residency
