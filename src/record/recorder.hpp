// Takes snapshots of this process and appends them to its recording.
#pragma once

#include <atomic>
#include <string>

#include "base/stack.hpp"
#include "base/units.hpp"
#include "record/snapshot.hpp"

namespace tenure::record {

// Something with figures to record. It lives as long as the process.
class Source {
 public:
  // Runs on the recorder's thread, one call at a time. That thread has a descriptor table of its own and is
  // attached to no managed runtime, so this must not run the host's code.
  virtual void contribute(Snapshot& snapshot) = 0;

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

  // Records into a new file in `folder`, which is made at the first `wake` or snapshot.
  // False if this process already has a recording, or had one that failed.
  bool start(const std::string& folder, Duration interval = kAdaptiveInterval);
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

  // Ends the recorder's thread until the next `wake`, for a system call that needs a single-threaded process.
  void rest();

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

 private:
  enum class State : uint8_t { kOff, kSampling, kDormant, kFailed /* and not yet said */ };
  struct Settings;
  struct Session;

  void attend() noexcept;
  void say_failure() noexcept;
  void sample_until_finished(Session& session);
  Snapshot collect();
  std::string request(bool last, Duration patience);

  StackTable stacks_;
  std::atomic<State> state_{State::kOff};
  Settings* settings_;
  Session* session_ = nullptr;
};

}  // namespace tenure::record
