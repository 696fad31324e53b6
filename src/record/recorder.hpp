// Takes snapshots of this process and appends them to its recording.
#pragma once

#include <atomic>
#include <string>

#include "base/stack.hpp"
#include "base/units.hpp"
#include "record/request.hpp"
#include "record/snapshot.hpp"

namespace tenure::record {

class Relay;

// Something with figures to record. It lives as long as the process.
class Source {
 public:
  // These two run on the recorder's thread, one call at a time. That thread has a descriptor table of its own and is
  // attached to no managed runtime, so they must not run the host's code.
  // The first is for slow work, which a fork does not wait for. It keeps to a pace of its own, and often asks the
  // recorder whether it `may_go_on`.
  virtual void prepare() {}
  virtual void contribute(Snapshot& snapshot) = 0;

  // Between two visits the hooks only forward, so what a source knew of live objects is void. Nothing is sampling.
  virtual void forget() {}

  // Take and drop every lock, so that a forked child inherits whole data.
  virtual void before_fork() = 0;
  virtual void after_fork(bool in_child) = 0;

 protected:
  ~Source() = default;
};

// Thread-safe. It never throws into the host: after a failure it stops, and says so once on standard error.
class Recorder {
 public:
  static constexpr Duration kAdaptiveInterval{0};

  Recorder();
  ~Recorder() = delete;  // its thread runs until the process ends

  StackTable& stacks() { return stacks_; }

  // Sources are locked for fork in the reverse order of their adding, whether or not anything is recorded.
  void add(Source& source);
  // The same, and stores it in `slot`. False, and nothing is done, if another thread has filled that first.
  bool add_once(Source& source, std::atomic<Source*>& slot);

  // Records into a new file in `folder`, which is made at the first `wake` or snapshot.
  // False if this process already has a recording, or had one that failed.
  bool start(const std::string& folder, Duration interval = kAdaptiveInterval);
  // A visit is a recording that `tenure attach` asks for. It may be followed by another, and fails without a word to
  // the host. It begins paused. False if the process records for itself.
  bool start_visit(const std::string& folder);
  // For a source that prepares.
  void end_visit();
  bool is_visited() const { return is_visited_; }
  // While it is paused.
  void forget();

  bool recording() const { return state_.load(std::memory_order_relaxed) != State::kOff; }

  bool dormant() const { return state_.load(std::memory_order_relaxed) == State::kDormant; }

  // Call this when making an object. Until then a process, or its forked child, has no recorder thread.
  void wake() {
    if (state_.load(std::memory_order_relaxed) > State::kSampling) attend();
  }

  // Since recording began, or since the fork.
  Duration age() const;

  // Appends a snapshot before it returns. Returns why it could not, or nothing.
  std::string snapshot_now();
  // The same for a hook, which waits only briefly.
  void snapshot_soon();

  // Ends tenure's threads, for a system call that changes the process's rights or needs it to have one thread.
  // If this is true, call `resume` afterwards. The recorder's thread then starts again at the next `wake`.
  bool pause() noexcept;
  void resume() noexcept;
  // Before a fork: ends the recorder's thread if that is quick, and keeps it away for a moment.
  void rest_briefly() noexcept;
  // Writes a last snapshot and ends tenure's threads for good.
  void step_aside();

  // For a source that prepares. It takes any sample that has become due meanwhile.
  bool may_go_on();

  // These two are for a source that prepares, too. A series has an index once it has been written.
  std::optional<Request> read_request() const;
  std::optional<uint32_t> index_of(const SeriesKey& key) const;
  // Has the sources prepare and contribute now, and does not wait for that.
  void hurry();

  // While recording.
  const Relay& relay() const;

  // Stops recording for good, because the figures can no longer be trusted.
  void fail(const char* reason) noexcept;
  // The recorder's own thread has no standard error, so a thread of the host says why it stopped.
  void say_if_failed() noexcept {
    if (state_.load(std::memory_order_relaxed) == State::kFailed) say_failure();
  }

  // For the owner of the process's recorder to call at exit and around fork.
  void finish();
  void before_fork();
  void after_fork(bool in_child);

  // Set by the agent. The library calls it with each pointer that it adopts, so that the two do not both count it.
  std::atomic<void (*)(const void*)> on_adoption = nullptr;
  // Set by the library. It ends its other threads when told true, and may start them again when told false.
  std::atomic<void (*)(bool) noexcept> on_pause = nullptr;

 private:
  enum class State : uint8_t { kOff, kSampling, kDormant, kFailed /* and not yet said */ };
  struct Settings;
  struct Session;

  bool end_earlier_visit();
  void begin(const std::string& folder, Duration interval);
  void attend() noexcept;
  void start_thread(Session& session);
  bool is_own_process() const;
  void say_failure() noexcept;
  void sample_until_finished(Session& session);
  void sample(Session& session);
  bool is_pausing() const;
  bool must_end() const;
  void append_sample(Session& session);
  void prepare_sources();
  Snapshot collect();
  std::string request(bool last, Duration patience);

  StackTable stacks_;
  std::atomic<State> state_{State::kOff};
  std::atomic<bool> is_visited_ = false;
  Settings* settings_;
  Session* session_ = nullptr;
};

}  // namespace tenure::record
