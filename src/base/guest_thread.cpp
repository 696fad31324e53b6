#include "base/guest_thread.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "base/glibc_variables.hpp"
#include "base/system.hpp"
#include "base/system_calls.hpp"

namespace tenure {
namespace {

constexpr size_t kStackSize = size_t{1} << 20;

// glibc calls exit() when this count falls to zero. Without taking ourselves out of it, a program
// whose main thread ends in pthread_exit would never finish.
// Returns the count before the change.
unsigned count_threads(int change) {
  static auto* const count = static_cast<unsigned*>(glibc_variable("__nptl_nthreads", sizeof(unsigned)));
  return count ? std::atomic_ref(*count).fetch_add(static_cast<unsigned>(change)) : 1;
}

// Looks the count up at load, since the first thread may be started from inside malloc.
[[maybe_unused]] const unsigned threads_at_load = count_threads(0);

template <bool kOwnsTask>
void* run(void* argument) {
  auto* task = static_cast<GuestTask*>(argument);
  system::call(SYS_prctl, PR_SET_NAME, reinterpret_cast<long>(task->name));
  try {
    task->body();
  } catch (const std::exception&) {
  }
  if (kOwnsTask) delete task;
  // glibc subtracts this thread next. At zero the host is already in exit(), which must not be called again.
  while (count_threads(+1) == 0) pause();
  return nullptr;
}

int start(void* (*routine)(void*), GuestTask& task) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_t thread{};
  int error = pthread_create(&thread, &attributes, routine, &task);
  pthread_attr_destroy(&attributes);
  // The host's thread-local data comes out of the stack, and may need more room than ours has.
  if (error == EINVAL) error = pthread_create(&thread, nullptr, routine, &task);
  if (!error) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!error) count_threads(-1);
  return error;
}

// A filter that is older than a system call may kill for it, and such filters come with older kernels.
bool has_close_range() {
  utsname names{};
  return uname(&names) == 0 && strverscmp(names.release, "5.9") >= 0;
}

}  // namespace

int start_guest_thread(const char* name, std::function<void()> body) {
  auto* task = new GuestTask{name, std::move(body)};
  const int error = start(run<true>, *task);
  if (error) delete task;
  return error;
}

int start_guest_thread(GuestTask& task) { return start(run<false>, task); }

bool has_room_for_thread(pid_t process) {
  constexpr rlim_t kFewThreads = 32;
  rlimit limit{};
  return prlimit(process, RLIMIT_NPROC, nullptr, &limit) != 0 || limit.rlim_cur >= kFewThreads || getuid() == 0;
}

unsigned count_host_threads() { return count_threads(0); }

void give_way() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Clock::time_point last_nap;
  if (Clock::now() - last_nap < std::chrono::microseconds(300)) return;
  usleep(100);
  last_nap = Clock::now();
}

bool wait_until_gone(pid_t thread, Clock::time_point deadline) {
  for (; thread && system::thread_exists(thread); usleep(50)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

void use_private_descriptors() {
  constexpr long kUnshare = 2;
  if (!has_close_range() || system::call(SYS_close_range, 0, ~0U, kUnshare) != 0) return;
  // A stray message to standard error must not land in one of our files.
  for (int standard = 0; standard < 3; ++standard) open("/dev/null", O_RDWR);
}

}  // namespace tenure
