#include "record/recorder.hpp"

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstdio>

#include "base/guest_thread.hpp"
#include "base/proc.hpp"
#include "base/standard_error.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "record/writer.hpp"

namespace tenure::record {

using namespace std::chrono_literals;

struct Recorder::Settings {
  std::mutex mutex;  // also held while sources contribute
  std::vector<Source*> sources;
  std::string folder;
  Duration interval{};
  std::atomic_flag failed;
  char failure[PATH_MAX + 256] = "";
};

// One file and its thread. A forked child abandons its parent's, whose locks may be held for good.
struct Recorder::Session {
  std::mutex mutex;
  std::condition_variable changed;
  uint64_t requested = 0;
  uint64_t served = 0;
  bool last_requested = false;
  bool over = false;
  bool resting = false;
  pid_t thread = 0;
  const pid_t process = getpid();
  std::optional<Writer> writer;
  const Clock::time_point began = Clock::now();
};

namespace {

// Dense at first, so that a short run gets a verdict; never so dense that it costs the host 1% of a core.
Duration adaptive_interval(Duration elapsed, Duration cost) {
  return std::max(std::clamp<Duration>(elapsed / 100, 100ms, 1s), std::min<Duration>(cost * 100, 10s));
}

}  // namespace

Recorder::Recorder() : settings_(new Settings) {}

void Recorder::add(Source& source) {
  const std::lock_guard lock(settings_->mutex);
  settings_->sources.push_back(&source);
}

bool Recorder::start(const std::string& folder, Duration interval) {
  const std::lock_guard lock(settings_->mutex);
  if (session_) return false;
  // The host may change its working directory later.
  char working[PATH_MAX];
  settings_->folder = folder.starts_with('/') || !getcwd(working, sizeof working) ? folder : working + ("/" + folder);
  settings_->interval = interval;
  session_ = new Session;
  state_ = State::kDormant;
  return true;
}

void Recorder::attend() noexcept {
  // A child of vfork shares our memory, and its threads would die at exec with our locks held.
  if (session_ && session_->process != getpid()) return;
  const int host_errno = errno;
  if (State dormant = State::kDormant; state_.compare_exchange_strong(dormant, State::kSampling)) {
    try {
      const int error = start_guest_thread("tenure", [this, session = session_] { sample_until_finished(*session); });
      if (error) fail(("cannot start a thread: " + errno_text(error)).c_str());
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }
  errno = host_errno;
  say_if_failed();
}

void Recorder::say_failure() noexcept {
  State failed = State::kFailed;
  if (state_.compare_exchange_strong(failed, State::kOff)) tell_host(settings_->failure);
}

void Recorder::fail(const char* reason) noexcept {
  if (!recording() || settings_->failed.test_and_set()) return;
  std::snprintf(settings_->failure, sizeof settings_->failure,
                "tenure: stopped watching process %d, which carries on: %s\n", getpid(), reason);
  state_ = State::kFailed;
}

Snapshot Recorder::collect() {
  Snapshot snapshot;
  snapshot.rows.push_back({{.type = kResident}, {.bytes = proc::resident_bytes()}});
  const std::lock_guard lock(settings_->mutex);
  for (Source* source : settings_->sources) source->contribute(snapshot);
  return snapshot;
}

void Recorder::sample_until_finished(Session& session) {
  try {
    use_private_descriptors();
    if (!session.writer) {
      ProcessInfo process = this_process();
      process.start_unix_ms -= static_cast<uint64_t>((Clock::now() - session.began) / 1ms);
      session.writer.emplace(settings_->folder, process, stacks_);
    }
    Writer& writer = *session.writer;
    for (bool last = false; !last && state_ == State::kSampling;) {
      std::unique_lock lock(session.mutex);
      if (session.resting) break;
      const uint64_t serving = session.requested;
      last = session.last_requested;
      lock.unlock();

      const Duration cpu_before = thread_cpu_time();
      const Duration elapsed = Clock::now() - session.began;
      writer.append(elapsed, collect());
      if (last) writer.finish();
      const Duration interval = settings_->interval == kAdaptiveInterval
                                    ? adaptive_interval(elapsed, thread_cpu_time() - cpu_before)
                                    : settings_->interval;

      lock.lock();
      session.served = serving;
      session.changed.notify_all();
      session.changed.wait_for(lock, interval, [&] { return last || session.resting || session.requested != serving; });
    }
  } catch (const std::exception& error) {
    fail(error.what());
  }
  const std::lock_guard lock(session.mutex);
  session.over = true;
  session.thread = system::thread_id();
  session.changed.notify_all();
}

std::string Recorder::request(bool last, Duration patience) {
  if (!recording()) return settings_->failed.test() ? settings_->failure : "nothing is being recorded";
  const Uncancellable uncancellable;
  Session& session = *session_;
  std::unique_lock lock(session.mutex);
  const uint64_t ticket = ++session.requested;
  session.last_requested |= last;
  session.changed.notify_all();
  lock.unlock();
  wake();
  lock.lock();
  session.changed.wait_for(lock, patience,
                           [&] { return session.served >= ticket || session.over || state_ != State::kSampling; });
  const bool served = session.served >= ticket;
  lock.unlock();
  if (served) return {};
  wake();
  return state_ == State::kOff ? settings_->failure : "the snapshot was not written in time";
}

std::string Recorder::snapshot_now() { return request(false, 30s); }

Duration Recorder::age() const { return session_ ? Clock::now() - session_->began : Duration{}; }

void Recorder::rest() {
  if (state_ != State::kSampling) return;
  const Uncancellable uncancellable;
  Session& session = *session_;
  std::unique_lock lock(session.mutex);
  session.resting = true;
  session.changed.notify_all();
  const bool ended = session.changed.wait_for(lock, 2s, [&] { return session.over; });
  session.resting = false;
  if (!ended) return;
  // The kernel goes on counting a thread for a moment after it has returned.
  for (int tries = 0; tries < 2000 && system::thread_exists(session.thread); ++tries) usleep(500);
  session.over = false;
  State sampling = State::kSampling;
  state_.compare_exchange_strong(sampling, State::kDormant);
}

void Recorder::finish() {
  if (!recording() || session_->process != getpid()) return;
  // A shell script's many short commands would otherwise each leave a file that says nothing.
  if (state_ == State::kDormant && Clock::now() - session_->began < 2s) return;
  // The wait is bounded, because exit may have been called from a signal handler that interrupted a hook.
  request(true, 2s);
  state_ = State::kOff;
}

void Recorder::before_fork() {
  settings_->mutex.lock();
  for (size_t at = settings_->sources.size(); at-- > 0;) settings_->sources[at]->before_fork();
}

void Recorder::after_fork(bool in_child) {
  for (Source* source : settings_->sources) source->after_fork(in_child);
  if (in_child && recording()) {
    session_ = state_ == State::kFailed ? nullptr : new (std::nothrow) Session;
    state_ = session_ ? State::kDormant : State::kOff;
  }
  settings_->mutex.unlock();
}

}  // namespace tenure::record
