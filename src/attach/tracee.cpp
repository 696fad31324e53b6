#include "attach/tracee.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/text.hpp"

namespace tenure::attach {
namespace {

using namespace std::chrono_literals;

sigset_t only_child_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

}  // namespace

void refuse_ptrace(const Process& process, pid_t thread) {
  const std::string status = process.file(strf("task/{}/status", thread));
  if (const uint64_t tracer = keyed_number(status, "TracerPid:").value_or(0))
    process.refuse(strf("process {} is tracing it, as a debugger does. End that first", tracer));
  if (read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("").starts_with('3'))
    process.refuse("this machine has ptrace switched off. Start it with `tenure run` instead");
  process.refuse(
      "there is no permission for ptrace. Run tenure as root; in a container, that needs the capability "
      "SYS_PTRACE, as `kubectl debug --profile=general` gives");
}

Tracee::Tracee(const Process& process, pid_t thread) : thread_(thread) {
  // With this option, a stop that the command's death cuts short leaves no signal behind.
  is_traced_ = ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) == 0;
  if (!is_traced_ && errno != ESRCH && !process.file(strf("task/{}/status", thread)).empty())
    refuse_ptrace(process, thread);
  const sigset_t signals = only_child_signal();
  pthread_sigmask(SIG_BLOCK, &signals, &signals_before_);
  call_before_stop_ = process.file(strf("task/{}/syscall", thread));
  is_stopped_ = is_traced_ && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0 && wait(Clock::now() + 2s, false);
}

Tracee::~Tracee() {
  if (is_traced_ && !is_stopped_ && ptrace(PTRACE_INTERRUPT, thread_, 0, 0) == 0) wait(Clock::now() + 2s, false);
  if (is_traced_) ptrace(PTRACE_DETACH, thread_, 0, 0);
  pthread_sigmask(SIG_SETMASK, &signals_before_, nullptr);
}

bool Tracee::run_to_system_call(Clock::time_point deadline) {
  return is_stopped_ = ptrace(PTRACE_SYSCALL, thread_, 0, 0) == 0 && wait(deadline, true);
}

bool Tracee::stop_before_user_code() {
  return is_stopped_ = ptrace(PTRACE_INTERRUPT, thread_, 0, 0) == 0 && ptrace(PTRACE_CONT, thread_, 0, 0) == 0 &&
                       wait(Clock::now() + 2s, false);
}

bool Tracee::wait(Clock::time_point deadline, bool for_system_call) {
  const sigset_t signals = only_child_signal();
  const auto go_on = for_system_call ? PTRACE_SYSCALL : PTRACE_CONT;
  while (Clock::now() < deadline) {
    int status = 0;
    const pid_t changed = waitpid(thread_, &status, __WALL | WNOHANG);
    if (changed == 0) {
      constexpr timespec kBriefly{0, 5'000'000};
      sigtimedwait(&signals, nullptr, &kBriefly);
      continue;
    }
    if (changed < 0 || !WIFSTOPPED(status)) return is_traced_ = false;
    const int signal = WSTOPSIG(status);
    const bool is_event = status >> 16 == PTRACE_EVENT_STOP;
    if (signal == (SIGTRAP | 0x80) || (is_event && !for_system_call)) return true;
    ptrace(go_on, thread_, 0, is_event ? 0 : signal);
    // Any stop uses up a request to stop.
    if (!for_system_call) ptrace(PTRACE_INTERRUPT, thread_, 0, 0);
  }
  return false;
}

}  // namespace tenure::attach
