#include "base/guest_thread.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <memory>

namespace tenure {
namespace {

constexpr size_t kStackSize = size_t{1} << 20;

// glibc calls exit() when this count falls to zero. Without taking ourselves out of it, a program
// whose main thread ends in pthread_exit would never finish.
// Returns the count before the change.
unsigned count_threads(int change) {
  static auto* const count = static_cast<unsigned*>(dlvsym(RTLD_DEFAULT, "__nptl_nthreads", "GLIBC_PRIVATE"));
  return count ? std::atomic_ref(*count).fetch_add(static_cast<unsigned>(change)) : 1;
}

// Looks the count up at load, since the first thread may be started from inside malloc.
[[maybe_unused]] const unsigned threads_at_load = count_threads(0);

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  try {
    start->body();
  } catch (const std::exception&) {
  }
  // glibc subtracts this thread next. At zero the host is already in exit(), which must not be called again.
  while (count_threads(+1) == 0) pause();
  return nullptr;
}

}  // namespace

int start_guest_thread(const char* name, std::function<void()> body) {
  auto* start = new Start{name, std::move(body)};
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_t thread{};
  int error = pthread_create(&thread, &attributes, run, start);
  pthread_attr_destroy(&attributes);
  // The host's thread-local data comes out of the stack, and may need more room than ours has.
  if (error == EINVAL) error = pthread_create(&thread, nullptr, run, start);
  if (!error) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error) {
    delete start;
  } else {
    count_threads(-1);
  }
  return error;
}

void use_private_descriptors() {
  if (syscall(SYS_close_range, 0U, ~0U, CLOSE_RANGE_UNSHARE) != 0) return;
  // A stray message to standard error must not land in one of our files.
  for (int standard = 0; standard < 3; ++standard) open("/dev/null", O_RDWR);
}

}  // namespace tenure
