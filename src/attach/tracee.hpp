// One thread of another process, stopped with ptrace. All the others run on.
#pragma once

#include <csignal>
#include <optional>

#include "attach/process.hpp"
#include "base/units.hpp"

namespace tenure::attach {

// Throws CannotEnter, with the likeliest reason.
[[noreturn]] void refuse_ptrace(const Process& process, pid_t thread);

class Tracee {
 public:
  // Throws CannotEnter if the system forbids it. The calling thread must be the command's only one.
  Tracee(const Process& process, pid_t thread);
  Tracee(const Tracee&) = delete;
  ~Tracee();

  // False if it has ended, or did not stop in time.
  bool is_stopped() const { return is_stopped_; }
  pid_t thread() const { return thread_; }
  // What /proc said of its system call, just before the stop.
  const std::string& call_before_stop() const { return call_before_stop_; }

  // To where it next enters or leaves a system call. False if it does not get there.
  bool run_to_system_call(Clock::time_point deadline);
  // From inside a system call, to where the kernel next looks for signals.
  bool stop_before_user_code();

 private:
  // Signals go on to the thread, as they would have.
  bool wait(Clock::time_point deadline, bool for_system_call);

  pid_t thread_;
  std::string call_before_stop_;
  sigset_t signals_before_{};
  bool is_traced_ = false;
  bool is_stopped_ = false;
};

}  // namespace tenure::attach
