#include "record/recorder.hpp"

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstdio>

#include "base/guest_thread.hpp"
#include "base/own_heap.hpp"
#include "base/proc.hpp"
#include "base/race_detector.hpp"
#include "base/standard_error.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "record/environment.hpp"
#include "record/writer.hpp"

namespace tenure::record {

using namespace std::chrono_literals;

struct Recorder::Settings {
  std::atomic<pid_t> starting = 0;  // not a lock, which a fork could leave held
  std::mutex mutex;                 // also held while sources contribute
  std::vector<Source*> sources;
  std::string folder;
  Duration interval{};
  Relay relay;
  std::atomic_flag failed;
  char failure[PATH_MAX + 256] = "";
};

// One file and its thread. A forked child abandons its parent's, whose locks may be held for good.
struct Recorder::Session {
  explicit Session(Recorder& recorder) : task{"tenure", [&recorder, this] { recorder.sample_until_finished(*this); }} {}

  // It takes no lock, since the call that asks for a pause may come from a signal handler.
  bool end_thread(Duration patience) {
    const Uncancellable uncancellable;
    const Clock::time_point deadline = Clock::now() + patience;
    for (; running; usleep(50)) {
      if (Clock::now() > deadline) return false;
      changed.notify_all();
    }
    return wait_until_gone(thread, deadline);
  }

  GuestTask task;
  const pid_t process = getpid();
  std::atomic<Clock::time_point> began = Clock::now();

  std::atomic<bool> running = false;
  std::atomic<bool> has_file = false;
  std::atomic<pid_t> thread = 0;
  std::atomic<int> pauses = 0;
  std::atomic<Clock::time_point> quiet_until;

  std::mutex mutex;
  std::condition_variable changed;
  uint64_t requested = 0;
  uint64_t served = 0;
  bool last_requested = false;

  // The thread's own.
  std::optional<Writer> writer;
  Clock::time_point due;
  Clock::time_point preparing_since;
};

namespace {

// Dense at first, so that a short run gets a verdict; never so dense that it costs the host 1% of a core.
Duration adaptive_interval(Duration elapsed, Duration cost) {
  return std::max(std::clamp<Duration>(elapsed / 100, 100ms, 1s), std::min<Duration>(cost * 100, 10s));
}

class Turn {
 public:
  explicit Turn(std::atomic<pid_t>& taken) : taken_(taken.exchange(getpid()) == getpid() ? nullptr : &taken) {}
  Turn(const Turn&) = delete;
  ~Turn() {
    if (taken_) *taken_ = 0;
  }
  explicit operator bool() const { return taken_; }

 private:
  std::atomic<pid_t>* taken_;
};

}  // namespace

Recorder::Recorder() : settings_(new Settings) {}

void Recorder::add(Source& source) {
  const std::lock_guard lock(settings_->mutex);
  settings_->sources.push_back(&source);
}

bool Recorder::add_once(Source& source, std::atomic<Source*>& slot) {
  const std::lock_guard lock(settings_->mutex);
  if (slot) return false;
  settings_->sources.push_back(&source);
  slot = &source;
  return true;
}

bool Recorder::start(const std::string& folder, Duration interval) {
  const Turn turn(settings_->starting);
  if (!turn || (session_ && (recording() || !end_earlier_visit()))) return false;
  forget();
  is_visited_ = false;
  begin(folder, interval);
  if (const char* relay = secure_getenv(kRelayVariable)) settings_->relay = Relay(relay, settings_->folder);
  state_ = State::kDormant;
  return true;
}

bool Recorder::start_visit(const std::string& folder) {
  const Turn turn(settings_->starting);
  if (!turn || (session_ && !end_earlier_visit())) return false;
  is_visited_ = true;
  begin(folder, kAdaptiveInterval);
  pause();
  state_ = State::kDormant;
  return true;
}

bool Recorder::end_earlier_visit() {
  if (!is_visited_) return false;
  state_ = State::kOff;
  return !is_own_process() || session_->end_thread(10s);
}

// A hook may still be looking at an earlier visit's session, so that is used again.
void Recorder::begin(const std::string& folder, Duration interval) {
  const std::lock_guard lock(settings_->mutex);
  // The host may change its working directory later.
  char working[PATH_MAX];
  settings_->folder = folder.starts_with('/') || !getcwd(working, sizeof working) ? folder : working + ("/" + folder);
  settings_->interval = interval;
  settings_->failed.clear();
  if (!is_own_process()) session_ = new Session(*this);
  session_->began = Clock::now();
  session_->has_file = false;
  session_->writer.reset();
  session_->due = {};
}

void Recorder::end_visit() {
  state_ = State::kOff;
  forget();
}

void Recorder::forget() {
  const std::lock_guard lock(settings_->mutex);
  for (Source* source : settings_->sources) source->forget();
}

const Relay& Recorder::relay() const { return settings_->relay; }

std::optional<Request> Recorder::read_request() const {
  return session_->writer ? session_->writer->read_request() : std::nullopt;
}

std::optional<uint32_t> Recorder::index_of(const SeriesKey& key) const {
  return session_->writer ? session_->writer->index_of(key) : std::nullopt;
}

void Recorder::hurry() {
  if (!recording() || !is_own_process()) return;
  wake();
  const std::lock_guard lock(session_->mutex);
  ++session_->requested;
  session_->changed.notify_all();
}

// A child of vfork shares our memory, and its threads would die at exec with our locks held.
bool Recorder::is_own_process() const { return session_ && session_->process == getpid(); }

void Recorder::attend() noexcept {
  if (session_ && !is_own_process()) return;
  const int host_errno = errno;
  if (State dormant = State::kDormant;
      state_ == dormant && !is_pausing() && state_.compare_exchange_strong(dormant, State::kSampling)) {
    try {
      start_thread(*session_);
    } catch (const std::exception& error) {
      session_->running = false;
      fail(error.what());
    }
  }
  errno = host_errno;
  say_if_failed();
}

void Recorder::start_thread(Session& session) {
  // Either a pause that begins now sees this, or the next line sees the pause.
  session.running = true;
  if (State sampling = State::kSampling; is_pausing()) {
    session.running = false;
    state_.compare_exchange_strong(sampling, State::kDormant);
    return;
  }
  if (!has_room_for_thread()) throw std::runtime_error("its limit on processes leaves no room for tenure's thread");
  if (const int error = start_guest_thread(session.task))
    throw std::runtime_error("cannot start a thread: " + errno_text(error));
}

void Recorder::say_failure() noexcept {
  if (own_heap::serves_this_thread()) return;
  State failed = State::kFailed;
  if (state_.compare_exchange_strong(failed, State::kOff)) tell_host(settings_->failure);
}

void Recorder::fail(const char* reason) noexcept {
  if (!recording() || settings_->failed.test_and_set()) return;
  std::snprintf(settings_->failure, sizeof settings_->failure,
                "tenure: stopped watching process %d, which carries on: %s\n", getpid(), reason);
  state_ = is_visited_ ? State::kOff : State::kFailed;
}

void Recorder::prepare_sources() {
  std::unique_lock lock(settings_->mutex);
  const std::vector<Source*> sources = settings_->sources;
  lock.unlock();
  for (Source* source : sources) {
    if (recording()) source->prepare();
  }
}

Snapshot Recorder::collect() {
  Snapshot snapshot;
  snapshot.rows.push_back({{.type = kResident}, {.bytes = proc::resident_bytes()}});
  const std::lock_guard lock(settings_->mutex);
  for (Source* source : settings_->sources) source->contribute(snapshot);
  return snapshot;
}

void Recorder::sample_until_finished(Session& session) {
  session.thread = system::thread_id();
  try {
    const own_heap::User allocates_apart;
    const HiddenFromRaceDetector hidden;
    use_private_descriptors();
    sample(session);
  } catch (const std::exception& error) {
    fail(error.what());
  }
  if (settings_->failed.test() && session.writer) session.writer->give_up();
  session.running = false;
  State sampling = State::kSampling;
  state_.compare_exchange_strong(sampling, State::kDormant);
}

bool Recorder::must_end() const { return is_pausing() || state_ != State::kSampling; }

void Recorder::sample(Session& session) {
  for (;;) {
    std::unique_lock lock(session.mutex);
    session.changed.wait_until(lock, session.due, [&] { return must_end() || session.requested != session.served; });
    if (must_end()) return;
    lock.unlock();
    session.preparing_since = Clock::now();
    prepare_sources();
    append_sample(session);
  }
}

bool Recorder::may_go_on() {
  Session& session = *session_;
  const Duration spent = Clock::now() - session.preparing_since;
  if (must_end()) return false;
  if (spent < 20ms) return true;
  std::unique_lock lock(session.mutex);
  if (session.last_requested) return spent < 300ms;
  const bool is_wanted = session.requested != session.served || Clock::now() >= session.due;
  lock.unlock();
  if (is_wanted) append_sample(session);
  return true;
}

void Recorder::append_sample(Session& session) {
  std::unique_lock lock(session.mutex);
  if (state_ != State::kSampling) return;
  const uint64_t serving = session.requested;
  const bool last = session.last_requested;
  lock.unlock();

  const Duration cpu_before = thread_cpu_time();
  const Duration elapsed = Clock::now() - session.began.load();
  if (!session.writer) {
    ProcessInfo process = this_process();
    process.start_unix_ms -= static_cast<uint64_t>(elapsed / 1ms);
    // A visit's folder is gone only if its command is, and then nobody would remove it again. A process with a relay
    // may have changed its root, where the path would lead somewhere else.
    if (!is_visited_ && !settings_->relay) make_folders(settings_->folder);
    session.writer.emplace(settings_->folder, process, stacks_, Writer::kSizeLimit, settings_->relay);
    session.has_file = true;
  }
  session.writer->append(elapsed, collect());
  if (last) session.writer->finish();
  session.due = Clock::now() + (settings_->interval == kAdaptiveInterval
                                    ? adaptive_interval(elapsed, thread_cpu_time() - cpu_before)
                                    : settings_->interval);

  lock.lock();
  session.served = serving;
  if (last) state_ = State::kOff;
  session.changed.notify_all();
}

std::string Recorder::request(bool last, Duration patience) {
  if (!recording()) return settings_->failed.test() ? settings_->failure : "nothing is being recorded";
  if (!is_own_process()) return "this process was started without fork, and is not recorded";
  const Uncancellable uncancellable;
  Session& session = *session_;
  std::unique_lock lock(session.mutex);
  const uint64_t ticket = ++session.requested;
  session.last_requested |= last;
  session.changed.notify_all();
  // The thread may be paused, or fail, meanwhile.
  for (const auto deadline = Clock::now() + patience; recording() && Clock::now() < deadline;) {
    lock.unlock();
    session.quiet_until = Clock::time_point{};
    wake();
    lock.lock();
    if (session.changed.wait_for(lock, 5ms, [&] { return session.served >= ticket; })) break;
  }
  if (session.served >= ticket) return {};
  return settings_->failed.test() ? settings_->failure : "the snapshot was not written in time";
}

std::string Recorder::snapshot_now() { return request(false, 30s); }

void Recorder::snapshot_soon() { request(false, 200ms); }

Duration Recorder::age() const { return session_ ? Clock::now() - session_->began.load() : Duration{}; }

bool Recorder::is_pausing() const { return session_->pauses > 0 || Clock::now() < session_->quiet_until.load(); }

bool Recorder::pause() noexcept {
  if (!is_own_process()) return false;
  ++session_->pauses;
  session_->end_thread(2s);
  if (const auto others = on_pause.load()) others(true);
  return true;
}

void Recorder::resume() noexcept {
  if (!is_own_process()) return;
  if (const auto others = on_pause.load()) others(false);
  --session_->pauses;
}

void Recorder::rest_briefly() noexcept {
  if (!is_own_process()) return;
  session_->quiet_until = Clock::now() + 50ms;
  session_->end_thread(5ms);
}

void Recorder::step_aside() {
  if (!is_own_process()) {
    state_ = State::kOff;
    return;
  }
  request(true, 2s);
  state_ = State::kOff;
  pause();
}

void Recorder::finish() {
  if (!recording() || !is_own_process()) return;
  // A shell script's many short commands would otherwise each leave a file that says nothing.
  if (state_ == State::kDormant && !session_->has_file && age() < 2s) return;
  // The wait is bounded, because exit may have been called from a signal handler that interrupted a hook.
  const bool written = request(true, 2s).empty();
  state_ = State::kOff;
  // A leak checker would blame the host for what a running thread holds.
  if (written) session_->end_thread(100ms);
}

void Recorder::before_fork() {
  settings_->mutex.lock();
  for (size_t at = settings_->sources.size(); at-- > 0;) settings_->sources[at]->before_fork();
}

void Recorder::after_fork(bool in_child) {
  if (in_child) own_heap::forget_user();
  for (Source* source : settings_->sources) source->after_fork(in_child);
  if (in_child && recording()) {
    session_ = state_ == State::kFailed ? nullptr : new (std::nothrow) Session(*this);
    state_ = session_ ? State::kDormant : State::kOff;
  }
  settings_->mutex.unlock();
}

}  // namespace tenure::record
