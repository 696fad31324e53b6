#include "cli/run/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <system_error>

#include "base/files.hpp"
#include "base/guest_thread.hpp"

namespace tenure::cli {
namespace {

// Job control keeps its default, so that Ctrl-Z stops this process along with the program.
sigset_t relayed_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int job_control : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&signals, job_control);
  return signals;
}

// A terminal signals the whole foreground group, so the program already has those; only a hang-up goes to
// the session's leader alone.
bool should_relay(const siginfo_t& signal, pid_t child) {
  if (signal.si_code <= 0) return signal.si_pid != child && signal.si_pid != getpid();
  return signal.si_signo == SIGHUP && getsid(0) == getpid();
}

int wait_and_relay(pid_t child, const sigset_t& signals, RelayServer& relay, Lookout& lookout) {
  const Descriptor pending(signalfd(-1, &signals, SFD_CLOEXEC));
  const auto serve_briefly = [&] {
    if (pollfd request{relay.descriptor(), POLLIN, 0}; poll(&request, 1, 10) > 0) relay.serve();
  };
  // By then a wrapper has set the program's limits.
  constexpr int kLookoutDelayInMilliseconds = 250;
  const Clock::time_point due = Clock::now() + std::chrono::milliseconds(kLookoutDelayInMilliseconds);
  for (bool is_early = true;;) {
    if (is_early && (!pending || Clock::now() >= due)) {
      is_early = false;
      if (has_room_for_thread(child)) lookout.start();
    }
    pollfd events[] = {{pending.get(), POLLIN, 0}, {relay.descriptor(), POLLIN, 0}};
    if (pending && poll(events, std::size(events), is_early ? kLookoutDelayInMilliseconds : -1) > 0 &&
        events[1].revents)
      relay.serve();
    siginfo_t signal{};
    const timespec no_wait{};
    if (sigtimedwait(&signals, &signal, pending ? &no_wait : nullptr) < 0) continue;
    if (signal.si_signo != SIGCHLD && should_relay(signal, child)) {
      if (signal.si_signo == SIGTERM || signal.si_signo == SIGINT) lookout.walk_now(serve_briefly);
      kill(child, signal.si_signo);
    }
    // As a container's first process we also inherit orphans, which someone has to reap.
    int status = 0;
    for (pid_t ended = waitpid(-1, &status, WNOHANG); ended > 0; ended = waitpid(-1, &status, WNOHANG)) {
      if (ended == child) return status;
    }
  }
}

}  // namespace

Outcome run_to_end(const std::vector<std::string>& command, const Variables& variables, RelayServer& relay,
                   Lookout& lookout) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const sigset_t signals = relayed_signals();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
  const sighandler_t inherited_handler = std::signal(SIGCHLD, SIG_DFL);
  int ends[2];
  const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    std::signal(SIGCHLD, inherited_handler);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    execvp(arguments[0], arguments.data());
    const int error = errno;
    write_all(ends[1], {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(error == ENOENT ? 127 : 126);
  }
  close(ends[1]);
  const Descriptor failure(ends[0]);
  Outcome outcome{.pid = child};
  if (read(failure.get(), &outcome.start_error, sizeof outcome.start_error) <= 0) outcome.start_error = 0;
  const int status = wait_and_relay(child, signals, relay, lookout);
  outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  outcome.status = outcome.signal ? 128 + outcome.signal : WEXITSTATUS(status);

  // What was meant for the program must not cut the report short, but a later Ctrl-C may.
  for (const timespec no_wait{}; sigtimedwait(&signals, nullptr, &no_wait) > 0;) {
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
  return outcome;
}

}  // namespace tenure::cli
