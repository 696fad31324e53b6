#include "plan/improve.hpp"

#include <atomic>
#include <condition_variable>
#include <map>
#include <set>

#include "base/guest_thread.hpp"
#include "plan/attempts.hpp"

namespace tenure::plan {
namespace {

// How many parts' tables and lessons are kept, so that memory does not grow with the parts.
constexpr size_t kPartsInMind = 16;

struct Job {
  Packing* packing = nullptr;
  std::set<std::pair<Bytes, size_t>, std::greater<>> tallest_first;
  std::vector<Bytes> heights;
  std::vector<std::weak_ptr<SharedAttempts>> shared;
  std::atomic<uint64_t> changes = 0;  // read without the lock, to notice that an attempt is pointless

  Bytes height() const { return tallest_first.begin()->first; }
  bool finished() const { return height() <= packing->goal(); }
};

class Crew {
 public:
  Crew(const std::vector<Packing*>& packings, Clock::time_point deadline)
      : jobs_(packings.size()), deadline_(deadline) {
    for (size_t index = 0; index < jobs_.size(); ++index) {
      Job& job = jobs_[index];
      job.packing = packings[index];
      job.shared.resize(job.packing->parts.size());
      for (size_t part = 0; part < job.packing->parts.size(); ++part) {
        job.heights.push_back(job.packing->parts[part].height(job.packing->placements[part]));
        job.tallest_first.emplace(job.heights.back(), part);
      }
    }
  }

  // Running out of memory only ends this thread's share: there is a plan already.
  void work(uint64_t seed, const std::function<void(const Progress&)>& on_progress) noexcept {
    std::unique_lock lock(mutex_);
    ++working_;
    try {
      take_turns(lock, seed, on_progress);
    } catch (const std::exception&) {
      if (!lock) lock.lock();
    }
    if (--working_ == 0) idle_.notify_all();
  }

  // Afterwards no thread touches the packings, even one that has yet to start.
  void dismiss() {
    std::unique_lock lock(mutex_);
    dismissed_ = true;
    idle_.wait(lock, [&] { return working_ == 0; });
  }

 private:
  void take_turns(std::unique_lock<std::mutex>& lock, uint64_t seed,
                  const std::function<void(const Progress&)>& on_progress) {
    std::mt19937_64 random(seed);
    std::map<const Part*, Attempts> in_mind;
    while (Job* job = next_job()) {
      // A space is as tall as its tallest part, so no other is worth any time.
      const size_t index = job->tallest_first.begin()->second;
      const Part& part = job->packing->parts[index];
      if (!in_mind.contains(&part)) {
        if (in_mind.size() == kPartsInMind) in_mind.clear();
        auto shared = job->shared[index].lock();
        if (!shared) job->shared[index] = shared = std::make_shared<SharedAttempts>(part);
        in_mind.try_emplace(&part, std::move(shared), random());
      }
      const Bytes target = choose_target(*job, random);
      const Progress progress{part.space, static_cast<uint64_t>(job->height()),
                              static_cast<uint64_t>(job->packing->goal())};
      uint64_t seen = job->changes;
      lock.unlock();
      if (on_progress) on_progress(progress);
      Attempts::Result result = in_mind.at(&part).next(target, [&](uint64_t) {
        if (dismissed_ || Clock::now() >= deadline_) return true;
        if (job->changes == seen) return false;
        const std::scoped_lock relock(mutex_);
        seen = job->changes;
        return job->heights[index] <= job->packing->goal();
      });
      lock.lock();
      take_result(*job, index, target, result);
    }
  }

  Job* next_job() {
    if (dismissed_ || Clock::now() >= deadline_) return nullptr;
    for (size_t tried = 0; tried < jobs_.size(); ++tried) {
      Job& job = jobs_[turn_++ % jobs_.size()];
      if (!job.finished()) return &job;
    }
    return nullptr;
  }

  // Mostly the goal. Lesser targets leave a better plan if that is never met, and prove a plan optimal.
  static Bytes choose_target(const Job& job, std::mt19937_64& random) {
    const Bytes goal = job.packing->goal();
    const uint64_t choice = random() % (goal == job.packing->capacity ? 16 : 5);
    if (choice > 2) return goal;
    const Bytes span = job.height() - 1 - goal;
    return goal + (choice == 0 ? span : std::uniform_int_distribution<Bytes>(0, span)(random));
  }

  static void take_result(Job& job, size_t index, Bytes target, Attempts::Result& result) {
    Packing& packing = *job.packing;
    const Part& part = packing.parts[index];
    if (result.exhausted) {
      packing.floor = std::max(packing.floor, target + 1);
      // With chunks, the unused end of one counts towards the height but is not required.
      if (!part.has_windows && !part.max_chunk) packing.proven_bound = std::max(packing.proven_bound, target + 1);
    } else if (result.placement && part.height(*result.placement) < job.heights[index]) {
      auto entry = job.tallest_first.extract({job.heights[index], index});
      entry.value().first = job.heights[index] = part.height(*result.placement);
      job.tallest_first.insert(std::move(entry));
      packing.placements[index] = std::move(*result.placement);
    } else {
      return;
    }
    ++job.changes;
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  std::vector<Job> jobs_;
  const Clock::time_point deadline_;
  size_t turn_ = 0;
  unsigned working_ = 0;
  std::atomic<bool> dismissed_ = false;
};

}  // namespace

void improve(const std::vector<Packing*>& packings, Clock::time_point deadline, unsigned threads,
             const std::function<void(const Progress&)>& on_progress) {
  if (packings.empty() || Clock::now() >= deadline) return;
  const auto crew = std::make_shared<Crew>(packings, deadline);
  try {
    for (unsigned seed = 1; seed < threads; ++seed) {
      if (start_guest_thread("tenure-plan", [crew, seed] { crew->work(seed, nullptr); }) != 0) break;
    }
  } catch (const std::bad_alloc&) {
    // Fewer threads will do.
  }
  crew->work(0, on_progress);
  crew->dismiss();
}

}  // namespace tenure::plan
