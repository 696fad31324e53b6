// The lock over all sets of models, and tenure's threads for them.
//
// A model's size is read from the growth of the whole process, so jobs run one at a time, across all sets. One that has
// stalled, as in a download or a deadlock, is left to its thread, and the next goes ahead on another. A timekeeper
// samples the running jobs, ends waits that have run out, and calls `notify`.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "residency/model_set.hpp"

namespace tenure::residency {

class Manager {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // The rest needs the lock.
  std::mutex mutex;
  // Whenever a request is decided or a job ends.
  std::condition_variable changed;
  std::map<uint64_t, std::unique_ptr<ModelSet>> sets;

  // Call it before work is asked for. It throws if it cannot.
  void start_threads();
  // After any change that may give a set something to do.
  void advance() noexcept;
  // These three come in this order, so that the last needs no memory. It has the timekeeper make the call, once.
  void make_room_to_notify();
  void owe_notification(Request& request, void (*callback)(void*), void* context) noexcept;
  void notify(Request& request) noexcept;
  bool is_at_work() const;
  void after_fork_in_child();

  // Whether the caller is inside a loader or another of a model's callbacks.
  static bool is_inside_job();

 private:
  struct Running {
    Job job;
    bool is_taken = false;
    clockid_t processor_clock{};
    Time last_progress, last_growth;
    Duration processor_time{};
    Amounts grown_to;
  };

  void advance_or_throw(Time now);
  void start(const Job& job);
  void start_thread(void (Manager::*body)(Lock&), const char* name);
  void work(Lock& lock);
  void keep_time(Lock& lock);
  void sample(Lock& lock);
  bool has_open_set() const;

  std::list<Running> running_;
  std::list<Running> spare_;
  std::condition_variable has_job_;
  std::condition_variable has_news_;
  std::vector<std::pair<void (*)(void*), void*>> notifications_;
  size_t owed_notifications_ = 0;
  size_t workers_ = 0;
  bool has_timekeeper_ = false;
  uint64_t last_served_ = 0;
  uint64_t forks_ = 0;
  uint64_t jobs_ended_ = 0;
};

}  // namespace tenure::residency
