// Calls by which a program gives up rights. Most change only the calling thread, glibc aborts when one that it repeats
// on every thread fails on some, and the kernel refuses others to a process with two threads. So tenure's threads end
// for such a call. They start again later from a thread of the host, with no more rights than that has.
#include "agent/confinement.hpp"

#include <grp.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/guest_thread.hpp"
#include "base/seccomp_filter.hpp"
#include "base/system.hpp"
#include "hook/barrier.hpp"
#include "hook/next.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENURE_CONFINING_CALLS(CALL)                                          \
  CALL(setuid, (uid_t user), (user))                                          \
  CALL(seteuid, (uid_t user), (user))                                         \
  CALL(setreuid, (uid_t real, uid_t used), (real, used))                      \
  CALL(setresuid, (uid_t real, uid_t used, uid_t saved), (real, used, saved)) \
  CALL(setgid, (gid_t group), (group))                                        \
  CALL(setegid, (gid_t group), (group))                                       \
  CALL(setregid, (gid_t real, gid_t used), (real, used))                      \
  CALL(setresgid, (gid_t real, gid_t used, gid_t saved), (real, used, saved)) \
  CALL(setgroups, (size_t count, const gid_t* groups), (count, groups))       \
  CALL(capset, (void* header, const void* sets), (header, sets))              \
  CALL(chroot, (const char* root), (root))                                    \
  CALL(pivot_root, (const char* root, const char* old), (root, old))          \
  CALL(unshare, (int flags), (flags))                                         \
  CALL(setns, (int descriptor, int kind), (descriptor, kind))

namespace tenure::agent {
namespace {

#define TENURE_DECLARE_NEXT(name, parameters, arguments) constinit hook::Next<int parameters> next_##name(#name);
TENURE_CONFINING_CALLS(TENURE_DECLARE_NEXT)
constinit hook::Next<int(const char*, gid_t)> next_initgroups("initgroups");
constinit hook::Next<int(int, long, long, long, long) noexcept> next_prctl("prctl");

// An allocator may make a system call before dlsym works.
constinit decltype(&system::call) next_syscall = system::call;

constexpr long kLandlockRestrictSelf = 446;

constinit std::atomic<bool> confined = false;
constinit std::atomic<bool> sealed = false;
constinit bool started = false;

template <class Call>
[[gnu::noinline]] auto without_our_threads(Call call) {
  confined = true;
  record::Recorder* recorder = started && !sealed ? hook::recorder() : nullptr;
  const hook::Unsampled own_work;
  const int errno_before = errno;
  const bool paused = recorder && recorder->pause();
  errno = errno_before;
  const auto result = call();
  const int errno_after = errno;
  if (paused) recorder->resume();
  errno = errno_after;
  return result;
}

// It is too late once the filter is in place. If the kernel then refuses it, the program has lost only the watching.
void before_filter(bool is_strict, long program) {
  if (!started || sealed || (!is_strict && !filter_forbids_watching(reinterpret_cast<const void*>(program)))) return;
  hook::observe([] {
    hook::notice(
        "From here on this process is not watched, nor what it starts: it put a filter on its system calls that "
        "forbids some which tenure needs.");
  });
  hook::observe([] { hook::recorder()->step_aside(); });
  sealed = true;
}

bool prctl_confines(long option, long first, long second) {
  if (option == PR_SET_SECCOMP) before_filter(first == SECCOMP_MODE_STRICT, second);
  return option == PR_SET_SECCOMP || option == PR_SET_KEEPCAPS || option == PR_CAPBSET_DROP ||
         option == PR_SET_SECUREBITS || option == PR_SET_NO_NEW_PRIVS ||
         (option == PR_CAP_AMBIENT && first != PR_CAP_AMBIENT_IS_SET);
}

bool syscall_confines(long number, long first, long second, long third) {
  switch (number) {
    case SYS_prctl:
      return prctl_confines(static_cast<int>(first), second, third);
    case SYS_seccomp: {
      const auto mode = static_cast<unsigned>(first);
      const bool has_flags = static_cast<unsigned>(second) != 0;
      if (mode == SECCOMP_SET_MODE_STRICT ? has_flags : mode != SECCOMP_SET_MODE_FILTER || !third) return false;
      before_filter(mode == SECCOMP_SET_MODE_STRICT, third);
      return true;
    }
    // Such a child runs no fork handler, and would inherit the locks that our thread holds.
    case SYS_clone:
      return !(first & CLONE_VM) && !second;
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_unshare:
    case SYS_setns:
    case kLandlockRestrictSelf:
      return true;
    default:
      return false;
  }
}

// A program of one thread may count on that when it forks, and Python warns if it is not so. But only a hook starts
// our thread again, and a visit cannot wait for one.
void before_fork() {
  if (count_host_threads() == 1)
    hook::observe([] {
      if (!hook::recorder()->is_visited()) hook::recorder()->rest_briefly();
    });
}

}  // namespace

void prepare_for_confinement() {
#define TENURE_FIND_NEXT(name, parameters, arguments) next_##name.get();
  TENURE_CONFINING_CALLS(TENURE_FIND_NEXT)
  next_prctl.get();
  next_syscall = reinterpret_cast<decltype(next_syscall)>(hook::find_next("syscall"));
  hook::recorder();
  // After the recorder's own handlers, and so it runs before they take their locks.
  pthread_atfork(before_fork, nullptr, nullptr);
  started = true;
}

std::span<const char* const> confining_functions() {
#define TENURE_NAME(name, parameters, arguments) #name,
  static constexpr const char* kNames[] = {TENURE_CONFINING_CALLS(TENURE_NAME) "initgroups", "prctl", "syscall"};
  return kNames;
}

bool is_confined() { return confined; }
bool is_sealed() { return sealed; }

#pragma GCC visibility push(default)
extern "C" {

#define TENURE_DEFINE_CALL(name, parameters, arguments)                      \
  int name parameters noexcept {                                             \
    return without_our_threads([&] { return next_##name.get() arguments; }); \
  }
TENURE_CONFINING_CALLS(TENURE_DEFINE_CALL)
// NOLINTEND(bugprone-macro-parentheses)

int initgroups(const char* user, gid_t group) {
  return without_our_threads([&] { return next_initgroups.get()(user, group); });
}

// These two are variadic, and read all the arguments that they can have, as glibc's do.
int tenure_prctl(int option, long a, long b, long c, long d) noexcept __asm__("prctl");
int tenure_prctl(int option, long a, long b, long c, long d) noexcept {
  // A sanitizer calls it before its own wrapper works.
  if (!started) return static_cast<int>(system::call(SYS_prctl, option, a, b, c, d, 0));
  if (!prctl_confines(option, a, b)) return next_prctl.get()(option, a, b, c, d);
  return without_our_threads([=] { return next_prctl.get()(option, a, b, c, d); });
}

long tenure_syscall(long number, long a, long b, long c, long d, long e, long f) noexcept __asm__("syscall");
long tenure_syscall(long number, long a, long b, long c, long d, long e, long f) noexcept {
  if (number == SYS_futex || !syscall_confines(number, a, b, c)) return next_syscall(number, a, b, c, d, e, f);
  return without_our_threads([=] { return next_syscall(number, a, b, c, d, e, f); });
}

// A program built with AddressSanitizer otherwise refuses to start when any library is preloaded.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }
}
#pragma GCC visibility pop

}  // namespace tenure::agent
