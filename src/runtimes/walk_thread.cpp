#include "runtimes/walk_thread.hpp"

#include <semaphore.h>
#include <unistd.h>

#include "base/guest_thread.hpp"
#include "hook/barrier.hpp"

namespace tenure::runtimes {
namespace {

struct Job {
  void (*walk)(holders::Search&);
  std::shared_ptr<holders::Search> search;
};

// These two have the id of the process, since a forked child lacks the thread.
constinit std::atomic<pid_t> has_kept_thread = 0;
constinit std::atomic<pid_t> is_busy = 0;
constinit std::atomic<Job*> waiting = nullptr;
constinit sem_t wake_up{};
constinit std::atomic<void (*)() noexcept> ending_listener = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_kept = false;

void run_waiting_job() {
  const hook::Unsampled own_work;
  const HiddenFromRaceDetector hidden;
  const std::unique_ptr<Job> job(waiting.exchange(nullptr));
  try {
    job->walk(*job->search);
  } catch (const std::bad_alloc&) {
    job->search->failure = "No memory.";
  } catch (const std::exception& error) {
    job->search->failure = error.what();
  }
  is_busy = 0;
  job->search->has_ended = true;
}

void serve_walks() {
  is_kept = true;
  for (;;) {
    if (sem_wait(&wake_up) == 0) run_waiting_job();
  }
}

}  // namespace

void keep_thread_for_walks() {
  static constinit std::atomic<pid_t> has_tried = 0;
  static auto& task = *new GuestTask{"tenure-walks", serve_walks};
  if (has_tried.exchange(getpid()) == getpid()) return;
  if (sem_init(&wake_up, 0, 0) == 0 && start_guest_thread(task) == 0) has_kept_thread = getpid();
}

bool is_on_kept_thread() { return is_kept; }

bool start_walk(void (*walk)(holders::Search&), std::shared_ptr<holders::Search> search) {
  auto job = std::make_unique<Job>(walk, std::move(search));
  if (is_busy.exchange(getpid()) == getpid()) return false;
  waiting = job.release();
  if (has_kept_thread == getpid() ? sem_post(&wake_up) == 0 : start_guest_thread("tenure-walks", run_waiting_job) == 0)
    return true;
  delete waiting.exchange(nullptr);
  is_busy = 0;
  return false;
}

void before_ending() noexcept {
  if (const auto listener = ending_listener.load()) listener();
}

void on_ending(void (*listener)() noexcept) { ending_listener = listener; }

}  // namespace tenure::runtimes
