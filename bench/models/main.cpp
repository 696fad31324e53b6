// Prints, as JSON, the cost of a warm lease in C, and the time spent reloading on replayed traces beside plain LRU's.
#include <cstdio>
#include <mutex>

#include "unit/residency/simulation.hpp"

using namespace tenure;

namespace {

constexpr const char* kNames[] = {"tenant-0", "tenant-1", "tenant-2", "tenant-3"};

// The quickest of many short batches, since the machine may have other work.
template <class Step>
double nanoseconds_of(Step step) {
  constexpr int kBatch = 20'000;
  Duration best = Duration::max();
  for (int round = 0; round < 200; ++round) {
    const Clock::time_point began = Clock::now();
    for (int at = 0; at < kBatch; ++at) step(kNames[at % 4]);
    best = std::min(best, Clock::now() - began);
  }
  return static_cast<double>(best.count()) / kBatch;
}

double warm_lease() {
  tenure_models models = 0;
  tenure_models_create(nullptr, "1G", &models);
  const tenure_model model{sizeof model, 0, [](void*, tenure_load*) { return 0; }};
  for (const char* name : kNames) tenure_models_add(models, name, &model);
  const double time = nanoseconds_of([&](const char* name) {
    tenure_model_lease lease = 0;
    void* object = nullptr;
    if (tenure_models_lease(models, name, 60'000, 0, &lease, &object) < 0 || tenure_models_release(lease) < 0)
      std::abort();
  });
  tenure_models_close(models);
  return time;
}

// The least that a safe home-made cache does.
double counted_map() {
  std::mutex mutex;
  std::unordered_map<std::string_view, int> users;
  return nanoseconds_of([&](const char* name) {
    std::unique_lock lock(mutex);
    int& count = ++users[name];
    lock.unlock();
    lock.lock();
    --count;
  });
}

}  // namespace

int main() {
  const double ours = warm_lease();
  std::printf(R"({"warm": %.1f, "peer": %.1f, "traces": {)", ours, counted_map());
  for (const residency::Workload& workload : residency::kWorkloads) {
    std::printf(R"(%s"%s": [)", &workload == residency::kWorkloads ? "" : ", ", workload.name);
    for (uint32_t seed = 101; seed <= 110; ++seed) {
      const auto [policy, lru] = residency::replay(workload, seed, 20'000);
      std::printf("%s%.3f", seed == 101 ? "" : ", ", to_seconds(policy) / to_seconds(lru));
    }
    std::printf("]");
  }
  std::puts("}}");
}
