#include "residency/manager.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "base/text.hpp"
#include "residency/jobs.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;

// A job has stalled after this long with no growth and hardly any work, or after far longer with no growth.
constexpr Duration kStall = 1s;
constexpr Duration kLeastWork = 20ms;
constexpr Duration kBusyStall = 30s;
constexpr size_t kMostWorkers = 16;

constinit thread_local bool inside_job = false;
constinit std::atomic<bool> is_exiting = false;

bool changes_memory(const Job& job) { return job.kind == Job::Kind::kLoad || job.kind == Job::Kind::kUnload; }

}  // namespace

bool Manager::is_inside_job() { return inside_job; }

bool Manager::is_at_work() const {
  return std::ranges::any_of(running_, [](const Running& one) { return !one.job.is_stalled; });
}

bool Manager::has_open_set() const {
  return std::ranges::any_of(
      sets, [](const auto& entry) { return !entry.second->is_closed || !entry.second->active.empty(); });
}

// Unlike tenure's other threads, these run the program's own code, so they get its usual stack and signals.
void Manager::start_thread(void (Manager::*body)(Lock&), const char* name) {
  try {
    std::thread([this, body, name] {
      pthread_setname_np(pthread_self(), name);
      Lock lock(mutex);
      (this->*body)(lock);
    }).detach();
  } catch (const std::system_error& error) {
    lifetime::fail(TENURE_UNAVAILABLE, strf("no thread could be started to load models: {}", error.what()));
  }
}

void Manager::start_threads() {
  if (has_timekeeper_ && workers_) return;
  // Registered this late, it runs before the handlers that take the engines apart.
  [[maybe_unused]] static const int registered = std::atexit([] { is_exiting = true; });
  if (!has_timekeeper_) start_thread(&Manager::keep_time, "tenure-models");
  has_timekeeper_ = true;
  if (!workers_) start_thread(&Manager::work, "tenure-loader");
  workers_ = std::max<size_t>(workers_, 1);
}

void Manager::make_room_to_notify() {
  if (notifications_.capacity() <= notifications_.size() + owed_notifications_)
    notifications_.reserve(2 * (notifications_.size() + owed_notifications_) + 1);
}

void Manager::owe_notification(Request& request, void (*callback)(void*), void* context) noexcept {
  request.notify = callback;
  request.context = context;
  owed_notifications_ += callback != nullptr;
}

void Manager::notify(Request& request) noexcept {
  if (!request.notify) return;
  --owed_notifications_;
  notifications_.emplace_back(std::exchange(request.notify, nullptr), request.context);
}

void Manager::advance() noexcept {
  try {
    advance_or_throw(Clock::now());
  } catch (const std::exception&) {
    // It was short of memory or threads. The timekeeper tries again.
  }
  for (const auto& [id, set] : sets) {
    for (Request* request : set->decided) notify(*request);
    if (!set->decided.empty()) changed.notify_all();
    set->decided.clear();
  }
  has_news_.notify_one();
}

// The sets take turns.
void Manager::advance_or_throw(Time now) {
  if (spare_.empty()) spare_.emplace_back();
  if (!is_at_work() && workers_ == running_.size() && workers_ < kMostWorkers && has_open_set()) {
    try {
      start_threads();
      if (workers_ == running_.size()) start_thread(&Manager::work, "tenure-loader");
      workers_ = running_.size() + 1;
    } catch (const lifetime::Failure&) {
    }
  }
  auto next = sets.upper_bound(last_served_);
  for (size_t left = sets.size(); left > 0; --left, ++next) {
    if (next == sets.end()) next = sets.begin();
    ModelSet& set = *next->second;
    set.running.reserve(kMostWorkers);
    std::optional<Job> job;
    try {
      set.advance(now, !is_at_work() && workers_ > running_.size() && !is_exiting, job);
    } catch (const std::bad_alloc&) {
      if (!job) throw;
    }
    if (!job) continue;
    start(*job);
    last_served_ = next->first;
  }
}

void Manager::start(const Job& job) {
  running_.splice(running_.end(), spare_);
  running_.back() = {.job = job, .last_progress = job.began, .last_growth = job.began};
  job.set->running.push_back(&running_.back().job);
  has_job_.notify_all();
}

void Manager::work(Lock& lock) {
  const uint64_t forks = forks_;
  for (;;) {
    const auto mine = std::ranges::find(running_, false, &Running::is_taken);
    if (mine == running_.end()) {
      if (!has_open_set() || workers_ > running_.size() + 1) break;
      has_job_.wait(lock);
      continue;
    }
    mine->is_taken = true;
    pthread_getcpuclockid(pthread_self(), &mine->processor_clock);
    mine->processor_time = time_on(mine->processor_clock);
    Job job = mine->job;
    Gauge& gauge = *job.set->gauge;
    lock.unlock();
    inside_job = true;
    run(job, gauge);
    inside_job = false;
    lock.lock();
    // The loader has forked, and this is the child, whose books have been settled without it.
    if (forks != forks_) return;

    job.highest = larger(mine->job.highest, job.untrimmed);
    job.others_change = mine->job.others_change;
    job.overlapped = mine->job.overlapped;
    for (Running& other : running_) {
      if (&other == &*mine || !changes_memory(other.job)) continue;
      other.job.overlapped |= changes_memory(job);
      if (changes_memory(job)) other.job.others_change += job.after - job.before;
    }
    for (bool is_done = false; !is_done;) {
      try {
        job.set->finish(job, Clock::now());
        is_done = true;
      } catch (const std::bad_alloc&) {
        has_job_.wait_for(lock, 10ms);
      }
    }
    std::erase(job.set->running, &mine->job);
    running_.erase(mine);
    ++jobs_ended_;
    advance();
    changed.notify_all();
  }
  --workers_;
  has_news_.notify_one();
}

// A job may end while the gauge is read.
void Manager::sample(Lock& lock) {
  for (size_t index = 0; index < running_.size(); ++index) {
    Running& one = *std::next(running_.begin(), static_cast<ptrdiff_t>(index));
    if (!one.is_taken) continue;
    const uint64_t ended = jobs_ended_;
    const std::shared_ptr<Gauge> gauge = one.job.set->gauge;
    lock.unlock();
    const Amounts used = gauge->read();
    lock.lock();
    if (ended != jobs_ended_) return;

    const Time now = Clock::now();
    if (!one.job.highest.any()) one.job.lowest = one.grown_to = used;
    one.job.highest = larger(one.job.highest, used);
    const Duration worked = time_on(one.processor_clock);
    if (std::ranges::max(used - one.grown_to) >= int64_t{kMiB}) {
      one.grown_to = larger(one.grown_to, used);
      one.last_growth = now;
    }
    if (one.last_growth == now || worked - one.processor_time >= kLeastWork) {
      one.last_progress = now;
      one.processor_time = worked;
    }
    if (one.job.is_stalled || (now - one.last_progress < kStall && now - one.last_growth < kBusyStall)) continue;
    one.job.is_stalled = true;
    changed.notify_all();
  }
}

void Manager::keep_time(Lock& lock) {
  while (has_open_set() || !notifications_.empty()) {
    while (!notifications_.empty()) {
      const auto [callback, context] = notifications_.front();
      notifications_.erase(notifications_.begin());
      lock.unlock();
      inside_job = true;
      if (!is_exiting) callback(context);
      lock.lock();
    }
    sample(lock);
    advance();
    const Time now = Clock::now();
    Time due = now + 1h;
    for (const auto& [id, set] : sets) due = std::min(due, set->next_due(now));
    // What is due may have to wait for the running job.
    due = std::max(due, now + (running_.empty() ? 1ms : 5ms));
    for (const Running& one : running_)
      due = std::min(due, now + std::clamp<Duration>((now - one.job.began) / 100, 1ms, 50ms));
    if (notifications_.empty() && has_open_set()) has_news_.wait_until(lock, due);
  }
  has_timekeeper_ = false;
  has_job_.notify_all();
}

void Manager::after_fork_in_child() {
  // The old ones still count the parent's threads as waiters.
  for (std::condition_variable* variable : {&changed, &has_job_, &has_news_}) new (variable) std::condition_variable;
  ++forks_;
  workers_ = owed_notifications_ = 0;
  has_timekeeper_ = inside_job = false;
  notifications_.clear();
  try {
    for (const Running& one : running_) one.job.set->abandon(one.job, Clock::now());
    for (const auto& [id, set] : sets) set->inherit();
  } catch (const std::bad_alloc&) {
    for (const auto& [id, set] : sets) set->running.clear();
  }
  running_.clear();
}

}  // namespace tenure::residency
